// Package nfsprobe asks an NFSv4 server for real work, without becoming its client: the
// operations need no client id, so they neither wait for a grace period nor lengthen the next.
package nfsprobe

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
)

// Port is where NFS is served. A PersistentVolume has no field for another.
const Port = 2049

// Operations and attributes of RFC 7530.
const (
	opGetAttr   = 9
	opGetFH     = 10
	opLookup    = 15
	opPutRootFH = 24

	attrSpaceTotal = 44
)

// Status is an NFSv4 error that the server answered with.
type Status uint32

// The errors that tell a user something.
const (
	StatusNotFound Status = 2
	StatusDenied   Status = 13
)

func (s Status) Error() string {
	switch s {
	case StatusNotFound:
		return "the server has no such export for this client"
	case StatusDenied:
		return "the server denies this client access"
	}
	return fmt.Sprintf("the server answered with NFSv4 error %d", uint32(s))
}

// Lookup walks from the server's root to path, has the server examine the file system there,
// and returns the file handle.
func Lookup(ctx context.Context, server netip.AddrPort, path string) ([]byte, error) {
	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, "tcp", server.String())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	names := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	reply, err := callCompound(conn, rand.Uint32(), encodeLookup(names))
	if err != nil {
		if ctx.Err() != nil {
			return nil, fmt.Errorf("%s accepted the connection but did not answer: %w", server, ctx.Err())
		}
		return nil, err
	}
	return decodeLookup(reply, len(names))
}

func encodeLookup(names []string) encoder {
	args := encoder{}.opaque(nil).words(0, uint32(len(names)+3), opPutRootFH) // no tag, minor version 0
	for _, name := range names {
		args = args.words(opLookup).opaque([]byte(name))
	}
	// The size of the file system is never cached, so the server has to reach its disk.
	return args.words(opGetFH, opGetAttr, 2, 0, 1<<(attrSpaceTotal-32))
}

func decodeLookup(reply *decoder, lookups int) ([]byte, error) {
	if status := reply.word(); status != 0 {
		return nil, Status(status)
	}
	reply.opaque() // tag
	reply.word()   // number of results
	for range lookups + 2 {
		reply.word() // operation: PUTROOTFH, each LOOKUP, GETFH
		reply.word() // its status
	}
	handle := reply.opaque()
	if reply.short || len(handle) == 0 {
		return nil, errNotNFS
	}
	return handle, nil
}
