package eventfile

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// A parser reads a value as it was typed. Its error continues a sentence that
// begins with the value.
type parser func(text string) (protoreflect.Value, error)

// scalarParser returns nil for a field that is written as keys with values.
func scalarParser(field protoreflect.FieldDescriptor) parser {
	switch field.Kind() {
	case protoreflect.StringKind:
		return parseString
	case protoreflect.Int64Kind:
		if field.FullName() == "stockshard.v1.Draw.units" {
			return parseUnits
		}
		return parseInt
	case protoreflect.BoolKind:
		return parseBool
	case protoreflect.MessageKind:
		switch field.Message().FullName() {
		case "google.protobuf.Duration":
			return parseDuration
		case "google.protobuf.Timestamp":
			return parseTimestamp
		}
		return nil
	default:
		return func(string) (protoreflect.Value, error) {
			return protoreflect.Value{}, errors.New("can't be set from a file")
		}
	}
}

var (
	decimalNumber = regexp.MustCompile(`^[-+]?\d{1,30}(_\d{1,30}){0,9}(\.\d{1,30})?([eE][-+]?\d{1,2})?$`)
	groupedNumber = regexp.MustCompile(`^\d{1,3}([.,' ]\d{3})+$`)
)

func parseInt(text string) (protoreflect.Value, error) {
	text = strings.TrimSpace(text)
	if groupedNumber.MatchString(text) {
		// 10.000 is ambiguous: it means ten thousand in some countries, and ten in others.
		return protoreflect.Value{}, errors.New("is ambiguous: group digits with \"_\" or not at all, such as 10_000")
	}
	number := new(big.Rat)
	if !decimalNumber.MatchString(text) {
		return protoreflect.Value{}, errors.New("is not a whole number, such as 10000")
	}
	if _, ok := number.SetString(strings.ReplaceAll(text, "_", "")); !ok || !number.IsInt() {
		return protoreflect.Value{}, errors.New("is not a whole number")
	}
	if !number.Num().IsInt64() {
		return protoreflect.Value{}, errors.New("is too large")
	}
	return protoreflect.ValueOfInt64(number.Num().Int64()), nil
}

// parseUnits refuses 0, which the server can't tell from units that were left out.
func parseUnits(text string) (protoreflect.Value, error) {
	value, err := parseInt(text)
	if err == nil && value.Int() == 0 {
		return protoreflect.Value{}, errors.New("would draw nothing: give 1 or more, or remove the draw")
	}
	return value, err
}

func parseString(text string) (protoreflect.Value, error) {
	if strings.ContainsRune(text, unicode.ReplacementChar) {
		return protoreflect.Value{}, errors.New("is in another encoding; save the file as UTF-8")
	}
	return protoreflect.ValueOfString(text), nil
}

func parseBool(text string) (protoreflect.Value, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on":
		return protoreflect.ValueOfBool(true), nil
	case "false", "no", "off":
		return protoreflect.ValueOfBool(false), nil
	default:
		return protoreflect.Value{}, errors.New("is neither true nor false")
	}
}

var spaceBesideUnit = regexp.MustCompile(` *([a-z]+) *`)

var leadingDays = regexp.MustCompile(`^(\d{1,5}(?:\.\d+)?)d(\d.*)?$`)

// ParseDuration is [time.ParseDuration], but the text may begin with days of 24 hours, as in 7d or 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ := strconv.ParseFloat(match[1], 64) // The pattern admits only numbers.
		text = fmt.Sprintf("%.9fh%s", 24*days, match[2])
	}
	return time.ParseDuration(text)
}

func parseDuration(text string) (protoreflect.Value, error) {
	text = strings.TrimSpace(text)
	if decimalNumber.MatchString(text) {
		return protoreflect.Value{}, fmt.Errorf("has no unit: write %[1]ss for seconds or %[1]sm for minutes", text)
	}
	d, err := ParseDuration(spaceBesideUnit.ReplaceAllString(text, "$1"))
	if err != nil {
		return protoreflect.Value{}, errors.New("is not a duration in d, h, m and s, such as 10m, 7d or 1h30m")
	}
	return protoreflect.ValueOfMessage(durationpb.New(d).ProtoReflect()), nil
}

// instant matches RFC 3339 and the looser times that YAML allows. The seconds are optional.
var instant = regexp.MustCompile(`(?i)^(\d{4}-\d\d?-\d\d?)` +
	`(?:(?:T| +)(\d\d?:\d\d)(:\d\d(?:\.\d+)?)?` +
	` *(Z|UTC|([-+])(\d\d?)(?::?([0-5]\d))?)?)?$`)

func parseTimestamp(text string) (protoreflect.Value, error) {
	const example = "2027-03-01T10:00:00+08:00"
	parts := instant.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return protoreflect.Value{}, errors.New("is not a time such as " + example)
	}
	day, clock, seconds, zone := parts[1], parts[2], parts[3], parts[4]
	sign, hours, minutes := cmp.Or(parts[5], "+"), parts[6], parts[7]
	switch {
	case clock == "":
		return protoreflect.Value{}, errors.New("has no time of day and no time zone: write it as " + example)
	case zone == "":
		return protoreflect.Value{}, errors.New("has no time zone: add its offset, such as +08:00, or Z for UTC")
	}

	normalized := fmt.Sprintf("%s %s%s %s%02s%02s", day, clock, cmp.Or(seconds, ":00"), sign, hours, minutes)
	t, err := time.Parse("2006-1-2 15:04:05 -0700", normalized)
	if err != nil || !timestamppb.New(t).IsValid() {
		return protoreflect.Value{}, errors.New("is a day, time or offset that doesn't exist")
	}
	return protoreflect.ValueOfMessage(timestamppb.New(t).ProtoReflect()), nil
}
