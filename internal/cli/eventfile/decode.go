package eventfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	maxFaults = 10

	// YAML aliases can make a small file expand without end, so the work is bounded.
	maxVisits     = 2_000_000
	maxTextBytes  = 2 * maxFileBytes
	maxMergeDepth = 16

	nullTag  = "!!null"
	mergeTag = "!!merge"
)

// reportKeys are what the commands' --json output puts beside "event".
var reportKeys = []string{"stock", "availability", "totals", "changes", "warnings"}

var knownTags = []string{nullTag, "!!str", "!!int", "!!float", "!!bool", "!!timestamp", "!!map", "!!seq"}

// decoder fills a protobuf message from a YAML document.
type decoder struct {
	lines  map[string]int
	faults []*Error
	// visits and textBytes count a node once for each alias that leads to it.
	visits, textBytes int
}

func decodeEvent(root *yaml.Node) (*File, []*Error) {
	root = unwrapReport(root)
	d := &decoder{lines: map[string]int{"": root.Line}}
	event := new(stockshardv1.Event)
	d.message(root, event.ProtoReflect(), "")
	if !d.gaveUp() {
		d.checkIDs(event)
	}
	if len(d.faults) > 0 {
		slices.SortStableFunc(d.faults, func(a, b *Error) int { return a.Line - b.Line })
		return nil, d.faults
	}
	return &File{Event: event, lines: d.lines}, nil
}

// unwrapReport returns the event inside a command's --json output, or else root.
func unwrapReport(root *yaml.Node) *yaml.Node {
	event := root
	for i := 0; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
		if key := root.Content[i].Value; key == "event" && event == root {
			event = root.Content[i+1]
		} else if !slices.Contains(reportKeys, key) {
			return root
		}
	}
	return event
}

func (d *decoder) fault(line int, path, format string, args ...any) {
	if len(d.faults) < maxFaults {
		if path != "" {
			format, args = "%s: "+format, append([]any{path}, args...)
		}
		d.faults = append(d.faults, faultAt(line, format, args...))
	}
}

// visit follows an alias, and returns nil if the node can't or needn't be read.
func (d *decoder) visit(node *yaml.Node, path string) *yaml.Node {
	if d.gaveUp() {
		return nil
	}
	line := node.Line
	node = cmp.Or(node.Alias, node)
	d.visits++
	d.textBytes += len(node.Value)
	switch {
	case d.visits >= maxVisits:
		d.fault(line, "", "the file expands to more than %d values", maxVisits)
	case d.textBytes > maxTextBytes:
		d.fault(line, "", "aliases expand the file to more than %d MiB, so it can't be an event", maxTextBytes>>20)
	case node.Style&yaml.TaggedStyle != 0 && !slices.Contains(knownTags, node.Tag):
		d.fault(node.Line, path, "the tag %.40q is not supported", node.Tag)
	default:
		return node
	}
	return nil
}

func (d *decoder) gaveUp() bool {
	return d.visits >= maxVisits || d.textBytes > maxTextBytes || len(d.faults) == maxFaults
}

func (d *decoder) message(node *yaml.Node, m protoreflect.Message, path string) {
	d.merge(node, m, path, map[protoreflect.Name]bool{}, 0)
}

// merge sets the fields of m that node names and that aren't yet set. As in YAML,
// a mapping's own keys win over those it merges in, and earlier merges over later.
func (d *decoder) merge(node *yaml.Node, m protoreflect.Message, path string, set map[protoreflect.Name]bool, depth int) {
	if node = d.visit(node, path); node == nil {
		return
	}
	fields := m.Descriptor().Fields()
	if node.Kind != yaml.MappingNode {
		d.fault(node.Line, path, "expected keys such as \"%s: ...\", found %s", fields.Get(0).Name(), describe(node))
		return
	}
	if depth > maxMergeDepth {
		d.fault(node.Line, path, "merges (<<) nest more than %d deep: does one include itself?", maxMergeDepth)
		return
	}

	var merged []*yaml.Node
	written := map[protoreflect.Name]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := d.visit(pair[0], path), pair[1]
		if key == nil {
			return
		}
		field := cmp.Or(fields.ByName(protoreflect.Name(key.Value)), fields.ByJSONName(key.Value))
		switch {
		case key.Tag == mergeTag && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == mergeTag:
			merged = append(merged, value)
		case path == "" && strings.HasPrefix(key.Value, "x-") && value.Anchor != "":
			// An x- key only holds an anchor. Its value is checked where an alias uses it.
		case field == nil:
			d.fault(key.Line, path, "%s", unknownKey(key, m.Descriptor()))
		case written[field.Name()] != 0:
			d.fault(key.Line, path, "the key %s is already on line %d", field.Name(), written[field.Name()])
		default:
			written[field.Name()] = key.Line
			if !set[field.Name()] {
				set[field.Name()] = true
				fieldPath := strings.TrimPrefix(path+"."+string(field.Name()), ".")
				d.lines[fieldPath] = key.Line
				d.field(value, m, field, fieldPath)
			}
		}
	}
	for _, other := range merged {
		d.merge(other, m, path, set, depth+1)
	}
}

func (d *decoder) field(node *yaml.Node, m protoreflect.Message, field protoreflect.FieldDescriptor, path string) {
	if node = d.visit(node, path); node == nil {
		return
	}
	parse := scalarParser(field)
	switch {
	case isBlank(node) && !field.IsList():
		d.fault(d.lines[path], path, "has no value: give one, or remove the key")
	case isOmitted(node, field):
	case field.IsList():
		d.list(node, m.Mutable(field).List(), parse, path)
	case parse == nil:
		d.message(node, m.Mutable(field).Message(), path)
	default:
		if value := d.scalar(node, parse, path); value.IsValid() {
			m.Set(field, value)
		}
	}
}

// scalar returns an invalid value after a fault.
func (d *decoder) scalar(node *yaml.Node, parse parser, path string) (value protoreflect.Value) {
	if node.Kind != yaml.ScalarNode {
		d.fault(node.Line, path, "expected one value, found %s", describe(node))
		return value
	}
	value, err := parse(node.Value)
	if err != nil {
		d.fault(node.Line, path, "%.40q %v", node.Value, err)
	}
	return value
}

// list reads a list of values, or of messages if parse is nil.
func (d *decoder) list(node *yaml.Node, list protoreflect.List, parse parser, path string) {
	if node.Kind != yaml.SequenceNode {
		d.fault(node.Line, path, "expected a list, each entry starting with \"- \", found %s", describe(node))
		return
	}
	for i, entry := range node.Content {
		target := d.visit(entry, path)
		if target == nil {
			return
		}
		entryPath := fmt.Sprintf("%s[%d]", path, i)
		d.lines[entryPath] = entry.Line
		if parse == nil {
			d.message(entry, list.AppendMutable().Message(), entryPath)
		} else if value := d.scalar(target, parse, entryPath); value.IsValid() {
			list.Append(value)
		}
	}
}

// checkIDs finds an id that is declared twice. The server would too, but couldn't
// point at both lines.
func (d *decoder) checkIDs(event *stockshardv1.Event) {
	type declaration struct {
		kind, id string
		line     int
	}
	var all []declaration
	declare := func(kind string, i int, id string) {
		entry := fmt.Sprintf("%ss[%d]", kind, i)
		if id != "" {
			// If the entry is an alias, its id has the line of the anchor, which comes earlier. The later
			// line is the entry's own.
			all = append(all, declaration{kind, id, max(d.lines[entry], d.lines[entry+"."+kind+"_id"])})
		}
	}
	for i, ticket := range event.GetTickets() {
		declare("ticket", i, ticket.GetTicketId())
	}
	for i, pool := range event.GetPools() {
		declare("pool", i, pool.GetPoolId())
	}
	slices.SortStableFunc(all, func(a, b declaration) int { return a.line - b.line })

	first := map[string]declaration{}
	for _, this := range all {
		if earlier, ok := first[this.id]; ok {
			d.fault(this.line, "", "duplicate %s %.64q: the %s on line %d has the same id", this.kind, this.id, earlier.kind, earlier.line)
			continue
		}
		first[this.id] = this
	}
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == nullTag }

// isBlank reports whether nothing at all was written.
func isBlank(node *yaml.Node) bool { return isNull(node) && node.Value == "" }

// isOmitted reports whether node is a null that stands for leaving field out. For
// an id, YAML's bare word null is an id like any other.
func isOmitted(node *yaml.Node, field protoreflect.FieldDescriptor) bool {
	return isNull(node) && (node.Style&yaml.TaggedStyle != 0 || !strings.HasSuffix("_"+string(field.Name()), "_id"))
}

func describe(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "keys with values"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case isBlank(node):
		return "nothing"
	default:
		return fmt.Sprintf("%.40q", node.Value)
	}
}
