package eventfile

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strings"
	"unicode/utf16"

	"go.yaml.in/yaml/v3"
)

// No valid value holds any of these characters, so replacing them changes no meaning. The last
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
		// Values are ASCII, so a legacy encoding can only matter to comments.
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
	text = codeFence.ReplaceAllString(text, "")

	// YAML is not quite a superset of JSON: it refuses \/ and some tabs.
	strict := strictJSON(text)
	jsonErr := json.Unmarshal([]byte(strict), new(json.RawMessage))
	if jsonErr == nil {
		return parseJSON(strict)
	}

	documents, err := parseYAML(text)
	var syntaxErr *json.SyntaxError
	switch {
	case err != nil && looksLikeJSON.MatchString(strict) && errors.As(jsonErr, &syntaxErr):
		before := strings.TrimSpace(strict[:syntaxErr.Offset])
		return nil, faultAt(1+strings.Count(strict[:strings.Index(strict, before)+len(before)], "\n"), "not valid JSON: %v", jsonErr)
	case err != nil:
		return nil, locateYAMLError(text)
	case len(documents) == 0:
		return nil, faultAt(1, "the file is empty: an event needs event_id and tickets")
	case len(documents) > 1:
		return nil, faultAt(documents[1].Line, "a second document starts here: put each event in a file of its own")
	}
	return documents[0], nil
}

// parseYAML returns the documents that are not empty.
func parseYAML(text string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; !isBlank(root) {
			documents = append(documents, root)
		}
	}
}

var yamlErrorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// locateYAMLError finds an error's line, as the end of the shortest prefix of text that
// fails in the same way. The parser's own line number is often missing, or is the line
// where the enclosing block began.
func locateYAMLError(text string) *Error {
	lines := strings.SplitAfter(text, "\n")
	failure := func(n int) string {
		// The parser words errors differently on its first line.
		_, err := parseYAML("\n" + strings.Join(lines[:n], ""))
		return fmt.Sprint(err)
	}
	whole := failure(len(lines))
	i := sort.Search(len(lines)-1, func(i int) bool { return failure(i+1) == whole })

	cause := yamlErrorPrefix.ReplaceAllString(whole, "")
	if strings.HasPrefix(strings.TrimLeft(lines[i], " "), "\t") {
		cause = "the line is indented with a tab: use spaces"
	}
	return faultAt(i+1, "not valid YAML: %s", cause)
}

const jsonString = `"(?:[^"\\\n]|\\.)*"`

var (
	looksLikeJSON = regexp.MustCompile(`^\s*\{\s*"`)
	jsonComment   = regexp.MustCompile(jsonString + `|(?://|#).*|/\*(?s:.*?)\*/`)
	trailingComma = regexp.MustCompile(jsonString + `|,\s*[]}]`)
)

// strictJSON drops comments and trailing commas, and keeps every line in place.
func strictJSON(text string) string {
	text = jsonComment.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '"' {
			return match
		}
		return " " + strings.Repeat("\n", strings.Count(match, "\n"))
	})
	return trailingComma.ReplaceAllStringFunc(text, func(match string) string { return strings.TrimPrefix(match, ",") })
}

// parseJSON turns valid JSON into the nodes that the YAML parser would make.
func parseJSON(text string) (*yaml.Node, *Error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	document := new(yaml.Node)
	open := []*yaml.Node{document}
	for line, offset := 1, int64(0); ; offset = decoder.InputOffset() {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return document.Content[0], nil
		} else if err != nil {
			return nil, faultAt(line, "not valid JSON: %v", err)
		}
		line += strings.Count(text[offset:decoder.InputOffset()], "\n")

		node := &yaml.Node{Kind: yaml.ScalarNode, Line: line}
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			node.Kind = yaml.MappingNode
		case json.Delim('['):
			node.Kind = yaml.SequenceNode
		case nil:
			node.Tag, node.Style, node.Value = nullTag, yaml.TaggedStyle, "null"
		default:
			node.Style, node.Value = yaml.DoubleQuotedStyle, fmt.Sprint(token)
		}
		parent := open[len(open)-1]
		parent.Content = append(parent.Content, node)
		if node.Kind != yaml.ScalarNode {
			open = append(open, node)
		}
	}
}
