package store

import "context"

// scanPage is how many rows a long job reads or deletes at a time.
const scanPage = 1000

// A Pacer is called between the pages of a long job, and may wait to let a sale
// have the database.
type Pacer func(context.Context) error

// inPages calls next until it returns fewer than scanPage rows. next gets the last row of the page before, or at first
// the zero value.
func inPages[Row any](ctx context.Context, pace Pacer, next func(last Row) ([]Row, error)) error {
	var last Row
	for {
		page, err := next(last)
		if err != nil || len(page) < scanPage {
			return err
		}
		last = page[len(page)-1]
		if err := pace(ctx); err != nil {
			return err
		}
	}
}
