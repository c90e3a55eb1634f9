package localdb

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRedis(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	r, err := StartRedis(ctx, RedisOptions{Dir: dir, Flags: []string{"--maxclients", "77"}})
	require.NoError(t, err)
	defer func() { assert.NoError(t, r.Stop()) }()
	options, err := redis.ParseURL(r.URL())
	require.NoError(t, err)
	client, stranger := redis.NewClient(options), redis.NewClient(&redis.Options{Addr: r.Addr()})
	defer client.Close()
	defer stranger.Close()

	require.ErrorContains(t, stranger.Ping(ctx).Err(), "NOAUTH")
	assert.Equal(t, map[string]string{"maxclients": "77"}, client.ConfigGet(ctx, "maxclients").Val())
	assert.Equal(t, map[string]string{"bind": loopback}, client.ConfigGet(ctx, "bind").Val())
	_, err = StartRedis(ctx, RedisOptions{Dir: dir})
	require.ErrorContains(t, err, "in use by another private Redis")

	require.NoError(t, client.Set(ctx, "k", "saved", 0).Err())
	require.NoError(t, client.Save(ctx).Err())
	require.NoError(t, client.Set(ctx, "k", "unsaved", 0).Err())
	r.Kill()
	require.NoError(t, r.Restart(ctx))
	assert.Equal(t, "saved", client.Get(ctx, "k").Val())

	require.NoError(t, r.Stop())
	assert.True(t, r.process.exited())
	require.Error(t, r.Restart(ctx))

	_, err = StartRedis(ctx, RedisOptions{Dir: dir, Flags: []string{"--no-such-setting", "1"}})
	require.ErrorContains(t, err, "no-such-setting")
}

func TestRedisVersions(t *testing.T) {
	t.Parallel()
	require.NoError(t, redisProgram.accept("Redis server v=7.0.15 sha=00000000:0 bits=64"))
	require.NoError(t, redisProgram.accept("Valkey server v=8.1.1 sha=00000000:0 bits=64"))
	require.ErrorContains(t, redisProgram.accept("Redis server v=6.0.16 sha=00000000:0 bits=64"), "too old")
	require.ErrorContains(t, redisProgram.accept("cat (GNU coreutils) 9.1"), "not a Redis server")
}
