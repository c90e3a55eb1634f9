package eventfile

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"unicode/utf16"

	"go.yaml.in/yaml/v3"
)

// Editors and web pages add these characters unseen, so even in the name of a row they are replaced. The last
// three are line breaks to the YAML parser, but not to an editor.
var tidy = strings.NewReplacer(
	"\r\n", "\n", "\r", "\n", "\ufeff", "", "\u00a0", " ",
	"\u0085", " ", "\u2028", " ", "\u2029", " ",
)

// decodeText returns data as UTF-8 with plain line ends.
func decodeText(data []byte) string {
	var order binary.ByteOrder
	switch {
	case len(data) < 2:
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[0] != 0 && data[1] == 0:
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0 && data[1] != 0:
		order = binary.BigEndian
	}
	if order == nil {
		// A legacy encoding is harmless in a comment. In a value, parseString refuses it.
		return tidy.Replace(strings.ToValidUTF8(string(data), "\ufffd"))
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return tidy.Replace(string(utf16.Decode(units)))
}

// codeFence is the line around text that was pasted from Markdown.
var codeFence = regexp.MustCompile("(?m)^```\\w* *$")

// parseDocument returns the file's one document.
func parseDocument(text string) (*yaml.Node, *Error) {
	if strings.Contains(text, "```") { // The pattern alone is slow to search a large file.
		text = codeFence.ReplaceAllString(text, "")
	}

	// YAML is not quite a superset of JSON: it refuses \/ and some tabs.
	strict := strictJSON(text)
	jsonErr := json.Unmarshal([]byte(strict), new(json.RawMessage))
	if jsonErr == nil {
		return parseJSON(strict)
	}

	documents, read, err := parseYAML(text)
	var syntaxErr *json.SyntaxError
	switch {
	case err != nil && looksLikeJSON.MatchString(strict) && errors.As(jsonErr, &syntaxErr):
		before := strings.TrimSpace(strict[:syntaxErr.Offset])
		return nil, faultAt(1+strings.Count(strict[:strings.Index(strict, before)+len(before)], "\n"), "not valid JSON: %v", jsonErr)
	case err != nil:
		return nil, locateYAMLError(text[:read], err)
	case len(documents) == 0:
		return nil, faultAt(1, "the file is empty: an event needs event_id and tickets")
	case len(documents) > 1:
		return nil, faultAt(documents[1].Line, "a second document starts here: put each event in a file of its own")
	}
	return documents[0], nil
}
