package integration

import (
	"encoding/binary"
	"io"
	"net"
	"testing"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

// exchangeID sends the first call of an NFS 4.1 or 4.2 mount (RFC 8881), which libnfs cannot, and
// returns the raw reply.
func exchangeID(t *testing.T, r *rig.Release, minorVersion uint32) []byte {
	t.Helper()
	call := []uint32{
		0,                     // record mark
		1, 0, 2, 100003, 4, 1, // xid, CALL, RPC version, NFS, its version, COMPOUND
		1, 20, 0, 0, 0, 0, 0, 0, 0, // AUTH_SYS as root, no verifier
		0, minorVersion, 1, 42, // no tag, one operation: EXCHANGE_ID
		0, 1, 4, 0x74657374, // the client's verifier, and its name, "test"
		0, 0, 0, // no flags, no state protection, no implementation id
	}
	call[0] = 1<<31 | uint32(4*(len(call)-1))
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", r.Pod.IPv4.String()+":2049")
	rig.Check(t, err)
	defer conn.Close()
	rig.Check(t, binary.Write(conn, binary.BigEndian, call))

	var mark uint32
	rig.Check(t, binary.Read(conn, binary.BigEndian, &mark))
	reply := make([]byte, mark&^(1<<31))
	_, err = io.ReadFull(conn, reply)
	rig.Check(t, err)
	return reply
}
