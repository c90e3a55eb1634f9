package store

import (
	"gorm.io/gorm"
)

// This file is for the few statements that cover all events, which Vitess sends to every shard.

// fromLiveShards follows SELECT in a read that only looks for work, so that a shard that is down
// doesn't hold up the work of the others. To MySQL it is a comment.
const fromLiveShards = "/*vt+ SCATTER_ERRORS_AS_WARNINGS */ "

// shardByShard follows the verb of a write that spans shards, which Vitess would otherwise refuse. Each shard commits its
// part by itself, so the write must be safe to repeat.
const shardByShard = "/*vt+ MULTI_SHARD_AUTOCOMMIT=1 */ "

// namingColumns lists the columns in place of SELECT *, with which vtgate can't sort the rows of
// several shards.
func namingColumns(tx *gorm.DB) *gorm.DB { return tx.Session(&gorm.Session{QueryFields: true}) }
