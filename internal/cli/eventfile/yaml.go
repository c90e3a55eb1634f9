package eventfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxSearchBytes is the most text in which an error's exact line is searched for. The search parses
// the text up to twenty times.
const maxSearchBytes = 512 << 10

// parseYAML returns the documents that are not empty, and how many bytes the parser read.
func parseYAML(text string) (documents []*yaml.Node, read int, _ error) {
	lines := &lineReader{rest: text}
	for decoder := yaml.NewDecoder(lines); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, len(text), nil
		} else if err != nil {
			return nil, len(text) - len(lines.rest), err
		}
		if root := document.Content[0]; !isBlank(root) {
			documents = append(documents, root)
		}
	}
}

// A lineReader gives at most a line at a time, so what is left shows where the parser stopped.
type lineReader struct{ rest string }

func (r *lineReader) Read(p []byte) (int, error) {
	if r.rest == "" {
		return 0, io.EOF
	}
	n := copy(p, r.rest)
	if end := bytes.IndexByte(p[:n], '\n'); end >= 0 {
		n = end + 1
	}
	r.rest = r.rest[n:]
	return n, nil
}

var yamlErrorPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// locateYAMLError finds the line of err, given the text that the parser had read when it failed. It looks
// for the fewest lines that fail in the same way, and reports the last of them. The parser's own line
// number is often missing, or is the line where the enclosing block began.
func locateYAMLError(text string, err error) *Error {
	if len(text) > maxSearchBytes {
		first := "1"
		if match := yamlErrorPrefix.FindStringSubmatch(err.Error()); match != nil {
			first = cmp.Or(match[1], first)
		}
		last := 1 + strings.Count(strings.TrimSuffix(text, "\n"), "\n")
		return faultAt(last, "not valid YAML, between line %s and this one: %.200s", first,
			yamlErrorPrefix.ReplaceAllString(err.Error(), ""))
	}

	lines := strings.SplitAfter(text, "\n")
	failure := func(n int) string {
		// A blank line goes first, because the parser words an error on its first line differently.
		_, _, err := parseYAML("\n" + strings.Join(lines[:n], ""))
		return fmt.Sprint(err)
	}
	whole := failure(len(lines))
	i := sort.Search(len(lines)-1, func(i int) bool { return failure(i+1) == whole })

	cause := yamlErrorPrefix.ReplaceAllString(whole, "")
	if strings.HasPrefix(strings.TrimLeft(lines[i], " "), "\t") {
		cause = "the line is indented with a tab: use spaces"
	}
	return faultAt(i+1, "not valid YAML: %.200s", cause)
}
