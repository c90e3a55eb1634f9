package store

import (
	"gorm.io/gorm"
)

// These help the few statements that span events, which Vitess sends to every shard.

// fromLiveShards follows SELECT in a read that only looks for work, so that a shard that is
// down holds up no other's. To MySQL it is a comment.
const fromLiveShards = "/*vt+ SCATTER_ERRORS_AS_WARNINGS */ "

// namingColumns spells out SELECT *, by which vtgate can't sort the rows of several shards.
func namingColumns(tx *gorm.DB) *gorm.DB { return tx.Session(&gorm.Session{QueryFields: true}) }
