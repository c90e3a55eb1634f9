// Package sale holds the rules of orders, the queue's among them. It is pure: it is told
// the time and the state of the database, and says what to answer and what to write.
//
// Every change to a reservation is a [Command], and each command has a file of its own.
// [QueryFor] says what a batch of commands must read, and [Decide] judges them.
package sale
