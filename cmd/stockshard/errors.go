package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/stockshard/stockshard/client"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	exitFailure        = 1
	exitUsage          = 2
	exitOutcomeUnknown = 3
)

// failure is an error as --json prints it.
type failure struct {
	Reason         string            `json:"reason"`
	Message        string            `json:"message"`
	Field          string            `json:"field"`
	Metadata       map[string]string `json:"metadata"`
	OutcomeUnknown bool              `json:"outcome_unknown"`
}

// reportError prints why a command failed, and returns the exit code.
func (o output) reportError(err error) int {
	f := failure{Message: redact(err.Error()), Metadata: map[string]string{}, OutcomeUnknown: errors.Is(err, client.ErrOutcomeUnknown)}
	if e, ok := errors.AsType[*client.Error](err); ok && e.Reason != stockshardv1.ErrorReason_ERROR_REASON_UNSPECIFIED {
		f.Reason, f.Field = e.Reason.String(), e.Field
		maps.Copy(f.Metadata, e.Metadata)
	}

	if o.json {
		_ = newEncoder(os.Stderr).Encode(map[string]failure{"error": f}) // A failure here can't be reported.
	} else {
		for line := range strings.SplitSeq(f.Message, "\n") {
			fmt.Fprintln(os.Stderr, "stockshard:", line)
		}
		fmt.Fprint(os.Stderr, hint(err))
	}
	if f.OutcomeUnknown {
		return exitOutcomeUnknown
	}
	return exitFailure
}

func hint(err error) string {
	switch {
	case errors.Is(err, client.ErrOutcomeUnknown):
		return "It is safe to run the same command again. To abandon an order, use \"stockshard cancel --allow-missing\".\n"
	case errors.Is(err, client.ErrNoServer):
		return "Start a server with \"stockshard dev\" or \"stockshard serve\", or name one with --server.\n" +
			"One that is NOT_SERVING is stopping or can't use its database: try \"stockshard doctor --dsn DSN\".\n" +
			"One with TLS needs --tls or --server-ca, and with mutual TLS also --client-cert and --client-key.\n"
	case errors.Is(err, client.ErrUnauthenticated):
		return "Give your token in " + tokenVariable + ", or name a file that holds it with --token-file.\n"
	case errors.Is(err, client.ErrRateLimited):
		return "\"stockshard limits\" lists the rate limits.\n"
	case errors.Is(err, context.Canceled):
		return "Interrupted.\n"
	default:
		return ""
	}
}

func reportUsageError(err error) int {
	command := "stockshard"
	if e, ok := errors.AsType[*kong.ParseError](err); ok && e.Context != nil && e.Context.Selected() != nil {
		command += " " + e.Context.Selected().Path()
	}
	fmt.Fprintf(os.Stderr, "stockshard: %s\nSee \"%s --help\".\n", redact(err.Error()), command)
	return exitUsage
}

var dsnPassword = regexp.MustCompile(`(?s)^(?:[^:]*://)?[^:]*(:.+@)`)

// redact hides the token, and the password of any DSN that this process was given. Errors quote
// their input, and a user may type either secret in the wrong place.
func redact(text string) string {
	const shortestToken = 16 // Anything shorter can't be a token, and may be part of a word.
	if token := strings.TrimSpace(os.Getenv(tokenVariable)); len(token) >= shortestToken {
		text = strings.ReplaceAll(text, token, "***")
	}
	for _, input := range slices.Concat(os.Args, os.Environ()) {
		if match := dsnPassword.FindStringSubmatch(input); match != nil {
			quoted := strconv.Quote(match[1])
			text = strings.NewReplacer(match[1], ":***@", quoted[1:len(quoted)-1], ":***@").Replace(text)
		}
	}
	return hotQueryPassword.ReplaceAllString(text, "$1***")
}
