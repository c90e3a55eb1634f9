package schema

import (
	"errors"
	"fmt"
)

// A CheckResult grades one aspect of the database.
type CheckResult uint8

// The results.
const (
	CheckOK      CheckResult = iota + 1
	CheckWarning             // the service runs, but slower or less safely than it could
	CheckFailure             // it can't run, or can lose acknowledged orders
)

// A Check is one finding about the database.
type Check struct {
	Name   string
	Result CheckResult
	Found  string
	Advice string // empty if the result is OK

	notMigrated bool
	fatal       bool // a failure of it keeps the service from starting
}

// grade returns a check that is OK if ok, and otherwise has the given result.
func grade(name, found string, ok bool, otherwise CheckResult, advice string) Check {
	if ok {
		return Check{Name: name, Result: CheckOK, Found: found}
	}
	return Check{Name: name, Result: otherwise, Found: found, Advice: advice}
}

func (c Check) required() Check {
	c.fatal = c.Result == CheckFailure
	return c
}

func (c Check) refusal() error {
	return refusalError{c}
}

// A refusalError is a check that keeps the service from starting.
type refusalError struct{ Check }

func (e refusalError) Error() string {
	return fmt.Sprintf("the database's %s is %s; %s", e.Name, e.Found, e.Advice)
}

// NotMigrated reports whether err refuses a database only because it has yet to be migrated.
func NotMigrated(err error) bool {
	e, ok := errors.AsType[refusalError](err)
	return ok && e.notMigrated
}
