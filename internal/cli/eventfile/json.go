package eventfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

var looksLikeJSON = regexp.MustCompile(`^\s*\{\s*"`)

// strictJSON puts spaces in place of comments and trailing commas, and keeps every line in place.
func strictJSON(text string) string {
	strict := []byte(text)
	comma := -1 // the position of a comma that only spaces and comments have followed
	for i := 0; i < len(text); {
		end := i + 1
		switch rest := text[i:]; {
		case rest[0] == '#', strings.HasPrefix(rest, "//"):
			comment, _, _ := strings.Cut(rest, "\n")
			end = i + len(comment)
			blankOut(strict[i:end])
		case strings.HasPrefix(rest, "/*"):
			comment, _, closed := strings.Cut(rest[len("/*"):], "*/")
			if !closed {
				return string(strict) // The JSON parser will point at it.
			}
			end = i + len(comment) + len("/**/")
			blankOut(strict[i:end])
		case rest[0] == ' ', rest[0] == '\t', rest[0] == '\n':
		case rest[0] == ',':
			comma = i
		case rest[0] == '"':
			end, comma = i+stringLength(rest), -1
		case comma >= 0 && (rest[0] == ']' || rest[0] == '}'):
			strict[comma], comma = ' ', -1
		default:
			comma = -1
		}
		i = end
	}
	return string(strict)
}

func blankOut(text []byte) {
	for i, c := range text {
		if c != '\n' {
			text[i] = ' '
		}
	}
}

// stringLength returns the length of the JSON string that text begins with, with its quotes.
func stringLength(text string) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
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
