// Package ghz holds the scenario files for ghz, and the event that they buy from.
package ghz

import _ "embed" // for the files

// Event is the text of event.yaml.
//
//go:embed event.yaml
var Event string

// Reserve is the text of reserve.json.
//
//go:embed reserve.json
var Reserve string
