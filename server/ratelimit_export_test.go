package server

import "time"

// SetFleetPatience sets how long a rate-limited call waits for Redis.
func (s *Server) SetFleetPatience(d time.Duration) { s.fleet.Patience = d }
