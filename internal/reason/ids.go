package reason

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxNameLength = 64
	maxKeyBytes   = 128
)

// CheckName checks the id of an event, a ticket or a pool.
func CheckName(field, id string) error {
	if id == "" {
		return Invalid(field, "is required")
	}
	if len(id) > maxNameLength {
		return Invalid(field, "is %d bytes long; the most is %d", len(id), maxNameLength)
	}
	for i, c := range id {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9':
		case i > 0 && (c == '.' || c == '_' || c == '-'):
		default:
			return Invalid(field, "%q must be letters, digits, '.', '_' or '-', and start with a letter or digit", id)
		}
	}
	return nil
}

// CheckKey checks an id that a caller chooses, such as that of a user or a reservation.
func CheckKey(field, id string) error {
	switch {
	case id == "":
		return Invalid(field, "is required")
	case len(id) > maxKeyBytes:
		return Invalid(field, "is %d bytes long; the most is %d", len(id), maxKeyBytes)
	case !utf8.ValidString(id):
		return Invalid(field, "%q is not valid UTF-8", id)
	case strings.ContainsFunc(id, unicode.IsControl):
		return Invalid(field, "%q contains a control character", id)
	case strings.TrimSpace(id) != id:
		return Invalid(field, "%q starts or ends with white space", id)
	}
	return nil
}
