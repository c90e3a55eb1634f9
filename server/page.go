package server

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/reason"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
	// maxPageBytes keeps a reply under the 4 MiB that clients accept by default.
	maxPageBytes = 3 << 20
	checksumSize = 6
)

type pageRequest interface {
	GetPageSize() int64
	GetPageToken() string
}

// A page is a position in a listing by key.
type page struct {
	listing string
	after   string
	size    int
}

// newPage reads a request for a page of the listing that the given words describe.
func newPage(req pageRequest, listing ...string) (page, error) {
	size, err := pageSize(req.GetPageSize())
	p := page{listing: strings.Join(listing, "\x00"), size: size}
	if err != nil || req.GetPageToken() == "" {
		return p, err
	}
	raw, err := base64.RawURLEncoding.DecodeString(req.GetPageToken())
	if err == nil && len(raw) > checksumSize {
		p.after = string(raw[checksumSize:])
		if bytes.Equal(raw[:checksumSize], p.checksum(p.after)) && isKey(p.after) {
			return p, nil
		}
	}
	return p, reason.Invalid("page_token", "is not a next_page_token of this listing; keep the other fields the same from page to page")
}

func pageSize(asked int64) (int, error) {
	if asked < 0 {
		return 0, reason.Invalid("page_size", "is %d; it can't be negative", asked)
	}
	return int(min(cmp.Or(asked, defaultPageSize), maxPageSize)), nil
}

// keySeparator joins the ids of an event and a reservation, in a listing over all events.
const keySeparator = "\n"

func isKey(key string) bool {
	first, second, two := strings.Cut(key, keySeparator)
	return reason.CheckKey("", first) == nil && (!two || reason.CheckKey("", second) == nil)
}

// checksum catches a token that was cut short, or that belongs to another listing.
func (p page) checksum(key string) []byte {
	sum := sha256.Sum256([]byte(p.listing + "\x00" + key))
	return sum[:checksumSize]
}

// fetch returns how many rows to read. The extra row shows whether another page follows.
func (p page) fetch() int { return p.size + 1 }

// fill converts rows until the page is full, and returns the next page's token.
func fill[R any, M proto.Message](p page, rows []R, convert func(R) (message M, key string)) (messages []M, token string) {
	var size int
	var last string
	for i, row := range rows {
		message, key := convert(row)
		size += proto.Size(message)
		if i == p.size || (i > 0 && size > maxPageBytes) {
			return messages, base64.RawURLEncoding.EncodeToString(append(p.checksum(last), last...))
		}
		messages, last = append(messages, message), key
	}
	return messages, ""
}

// fitting returns how many of the first messages fit in maxBytes, but at least one.
func fitting[M proto.Message](messages []M, maxBytes int) int {
	for i, message := range messages {
		if maxBytes -= proto.Size(message); maxBytes < 0 {
			return max(1, i)
		}
	}
	return len(messages)
}
