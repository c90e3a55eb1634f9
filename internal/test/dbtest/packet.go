package dbtest

import (
	"io"
	"slices"
)

// A command is the first byte of a client's request.
type command byte

const (
	comQuit        command = 0x01
	comQuery       command = 0x03
	comStmtExecute command = 0x17
)

const (
	headerSize  = 4         // three bytes of length, then the sequence number
	maxFragment = 1<<24 - 1 // a fragment of this size is followed by another
	errorMarker = 0xff
)

// A packet is one message of the MySQL protocol, with its fragments joined.
type packet struct {
	sequence byte // of the first fragment
	payload  []byte
}

func newCommand(c command, argument string) packet {
	return packet{payload: append([]byte{byte(c)}, argument...)}
}

// is reports whether a client's packet is the command c. Only commands start a
// sequence: the packets of the handshake continue the server's.
func (p packet) is(c command) bool {
	return p.sequence == 0 && len(p.payload) > 0 && command(p.payload[0]) == c
}

func (p packet) isError() bool { return len(p.payload) > 0 && p.payload[0] == errorMarker }

func readPacket(r io.Reader) (packet, error) {
	var p packet
	for {
		var header [headerSize]byte
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return packet{}, err
		}
		start, size := len(p.payload), int(header[0])|int(header[1])<<8|int(header[2])<<16
		if start == 0 {
			p.sequence = header[3]
		}
		p.payload = slices.Grow(p.payload, size)[:start+size]
		if _, err := io.ReadFull(r, p.payload[start:]); err != nil {
			return packet{}, err
		}
		if size < maxFragment {
			return p, nil
		}
	}
}

func (p packet) write(w io.Writer) error {
	for sequence, rest := p.sequence, p.payload; ; sequence++ {
		size := min(len(rest), maxFragment)
		header := []byte{byte(size), byte(size >> 8), byte(size >> 16), sequence}
		if _, err := w.Write(append(header, rest[:size]...)); err != nil || size < maxFragment {
			return err
		}
		rest = rest[size:]
	}
}
