// Package migrations embeds the SQL that creates and upgrades the schema.
//
// Files are named NNNN_topic.sql and run in order. Each one is safe to run again,
// because DDL commits by itself and a run may be interrupted. The one exception is
// ALTER TABLE ... ADD COLUMN, which `stockshard migrate` makes safe when it runs or prints
// a file. Each file ends by recording its number in schema_versions. A released file is
// never edited.
package migrations

import "embed"

// FS holds the migrations.
//
//go:embed *.sql
var FS embed.FS

// VSchema tells Vitess how to shard the tables: by event, or else by their own key.
//
//go:embed vschema.json
var VSchema string
