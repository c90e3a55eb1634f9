package store

import (
	"gorm.io/gorm"
)

// This file is for the few statements that cover all events, which Vitess sends to every shard.

// fromLiveShards follows SELECT in a read that only looks for work, so that a shard that is down
// doesn't hold up the work of the others. To MySQL it is a comment.
const fromLiveShards = "/*vt+ SCATTER_ERRORS_AS_WARNINGS */ "

// namingColumns lists the columns in place of SELECT *, with which vtgate can't sort the rows of
// several shards.
func namingColumns(tx *gorm.DB) *gorm.DB { return tx.Session(&gorm.Session{QueryFields: true}) }
