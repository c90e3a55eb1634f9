package sale

import "github.com/stockshard/stockshard/internal/reason"

const (
	maxMetadataPairs = 16
	maxMetadataBytes = 2048
)

// Metadata is text that a caller keeps with an order. The rules never look at it.
type Metadata map[string]string

// Check checks the metadata of a request.
func (m Metadata) Check() error {
	_, emptyKey := m[""]
	switch {
	case len(m) > maxMetadataPairs:
		return reason.Invalid("metadata", "has %d pairs; the most is %d", len(m), maxMetadataPairs)
	case m.size() > maxMetadataBytes:
		return reason.Invalid("metadata", "has %d bytes in its keys and values; the most is %d", m.size(), maxMetadataBytes)
	case emptyKey:
		return reason.Invalid("metadata", "has an empty key")
	}
	return nil
}

func (m Metadata) size() (bytes int) {
	for key, value := range m {
		bytes += len(key) + len(value)
	}
	return bytes
}
