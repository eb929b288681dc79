package nfsprobe

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Constants of ONC RPC (RFC 5531) and of NFSv4's one procedure.
const (
	rpcCall      = 0
	rpcReply     = 1
	rpcVersion   = 2
	authNone     = 0
	authSys      = 1
	lastFragment = 1 << 31

	nfsProgram   = 100003
	nfsVersion   = 4
	procCompound = 1

	maxReplyBytes = 64 << 10
)

var errNotNFS = errors.New("what answers there is not an NFSv4 server")

// callCompound sends one COMPOUND call as root, and returns the reply at its results.
func callCompound(conn io.ReadWriter, xid uint32, args encoder) (*decoder, error) {
	root := encoder{}.words(0).opaque([]byte("probe")).words(0, 0, 0) // stamp, machine, uid, gid, groups
	call := encoder{}.words(xid, rpcCall, rpcVersion, nfsProgram, nfsVersion, procCompound).
		words(authSys).opaque(root).words(authNone).opaque(nil)
	call = append(call, args...)
	if _, err := conn.Write(append(encoder{}.words(lastFragment|uint32(len(call))), call...)); err != nil {
		return nil, err
	}

	record, err := readRecord(conn)
	if err != nil {
		return nil, err
	}
	reply := &decoder{rest: record}
	if reply.word() != xid || reply.word() != rpcReply {
		return nil, errNotNFS
	}
	if reply.word() != 0 {
		return nil, StatusDenied
	}
	reply.word() // the verifier's flavour and body
	reply.opaque()
	if reply.word() != 0 || reply.short {
		return nil, errNotNFS
	}
	return reply, nil
}

func readRecord(r io.Reader) ([]byte, error) {
	var record []byte
	for {
		var header uint32
		if err := binary.Read(r, binary.BigEndian, &header); err != nil {
			return nil, fmt.Errorf("no NFS reply: %w", err)
		}
		size := int(header &^ lastFragment)
		if size == 0 || size > maxReplyBytes-len(record) {
			return nil, errNotNFS
		}
		fragment := make([]byte, size)
		if _, err := io.ReadFull(r, fragment); err != nil {
			return nil, fmt.Errorf("the NFS reply was cut short: %w", err)
		}
		if record = append(record, fragment...); header&lastFragment != 0 {
			return record, nil
		}
	}
}

// encoder builds XDR data (RFC 4506).
type encoder []byte

func (e encoder) words(values ...uint32) encoder {
	for _, value := range values {
		e = binary.BigEndian.AppendUint32(e, value)
	}
	return e
}

func (e encoder) opaque(data []byte) encoder {
	e = append(e.words(uint32(len(data))), data...)
	return append(e, make([]byte, -len(data)&3)...)
}

// decoder reads XDR data. Past the end it gives zero values and sets short.
type decoder struct {
	rest  []byte
	short bool
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.rest, d.short = nil, true
		return nil
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) word() uint32 {
	if data := d.take(4); data != nil {
		return binary.BigEndian.Uint32(data)
	}
	return 0
}

func (d *decoder) opaque() []byte {
	size := uint64(d.word())
	data := d.take(size)
	d.take(-size & 3)
	return data
}
