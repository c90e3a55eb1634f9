// Package events holds example event files.
package events

import _ "embed" // for the sample

// Concert is the text of concert.yaml, the sample sale of "stockshard dev".
//
//go:embed concert.yaml
var Concert string
