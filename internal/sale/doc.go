// Package sale holds the rules of a sale. It is pure: it is told the time and
// the state of the database, and says what to answer and what to write.
//
// Every change to a reservation is a [Command] through [Decide].
package sale
