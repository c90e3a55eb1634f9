package event

import "slices"

// pageSize is how many tickets share one reading of the stock, so that a reading costs no more in a large event.
const pageSize = 256

// A Page is an event cut down to some of its tickets, with the pools and holdbacks that they use.
type Page struct {
	*Event
	No     int
	OfMany bool
}

type paging struct {
	pages    []Page
	byTicket map[string]int
}

// Pages returns the pages that have any of some tickets, or all pages if none is given.
func (e *Event) Pages(tickets ...string) (pages []Page) {
	p := e.paging()
	if len(tickets) == 0 {
		return p.pages
	}
	for _, id := range tickets {
		if no, ok := p.byTicket[id]; ok && !slices.Contains(pages, p.pages[no]) {
			pages = append(pages, p.pages[no])
		}
	}
	return pages
}

func (e *Event) paginate() *paging {
	p := &paging{byTicket: make(map[string]int, len(e.Tickets))}
	for i, t := range e.Tickets {
		p.byTicket[t.ID] = i / pageSize
	}
	if len(e.Tickets) <= pageSize {
		p.pages = []Page{{Event: e}}
		return p
	}
	for tickets := range slices.Chunk(e.Tickets, pageSize) {
		var ids []string
		for _, t := range tickets {
			ids = append(ids, t.ID)
			for _, draw := range t.Draws {
				ids = append(ids, draw.Pool)
			}
		}
		r := e.Only(ids)
		for _, a := range e.Allocations {
			a.Tickets, a.SetAside = nil, nil
			for id := range r.declared() {
				if h, ok := e.holdbacks[pair{a.ID, id}]; ok {
					a.SetAside = append(a.SetAside, h.SetAside)
				}
			}
			r.Allocations = append(r.Allocations, a)
		}
		p.pages = append(p.pages, Page{NewEvent(r), len(p.pages), true})
	}
	return p
}

// Only returns the event's record with just some of its tickets and pools, and no allocations. It must not be stored.
func (e *Event) Only(ids []string) Record {
	r := e.Record
	r.Tickets, r.Pools, r.Allocations, r.Releases = nil, nil, nil, make(map[string]Progress)
	seen := make(map[string]bool, len(ids))
	for _, id := range ids {
		if t := e.Ticket(id); t != nil && !seen[id] {
			r.Tickets = append(r.Tickets, *t)
		} else if p := e.Pool(id); p != nil && !seen[id] {
			r.Pools = append(r.Pools, *p)
		}
		if progress, ok := e.Releases[id]; ok {
			r.Releases[id] = progress
		}
		seen[id] = true
	}
	return r
}
