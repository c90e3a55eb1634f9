package eventfile

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// homes says where each kind of message belongs in a file, for the error about a misplaced key.
var homes = []struct {
	message protoreflect.ProtoMessage
	place   string
}{
	{&stockshardv1.Event{}, "at the top level"},
	{&stockshardv1.Ticket{}, "in a ticket"},
	{&stockshardv1.DailyRelease{}, "in daily_release"},
	{&stockshardv1.Pool{}, "in a pool"},
	{&stockshardv1.Draw{}, "in an entry of draws"},
	{&stockshardv1.Allocation{}, "in an allocation"},
	{&stockshardv1.SetAside{}, "in an entry of set_aside"},
	{&stockshardv1.SeatRow{}, "in an entry of seat_rows"},
}

// unknownKey says what is wrong with a key that message lacks.
func unknownKey(key *yaml.Node, message protoreflect.MessageDescriptor) string {
	if key.Kind != yaml.ScalarNode {
		return "expected a key, found " + describe(key)
	}
	typed := fmt.Sprintf("%.40s", key.Value)
	unknown := fmt.Sprintf("unknown key %q: ", typed)

	for _, home := range homes {
		if home.message.ProtoReflect().Descriptor().Fields().ByName(protoreflect.Name(typed)) != nil {
			return unknown + "it belongs " + home.place
		}
	}

	var names []string
	nearest, least := "", max(2, len(typed)/3)+1
	for i := range message.Fields().Len() {
		name := string(message.Fields().Get(i).Name())
		names = append(names, name)
		if distance := editDistance(strings.ToLower(typed), name); distance < least {
			nearest, least = name, distance
		}
	}
	if nearest != "" {
		return unknown + "did you mean " + nearest + "?"
	}
	return unknown + "the keys here are " + strings.Join(names, ", ")
}

// editDistance returns the Levenshtein distance between two strings, in bytes.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
