package nfsprobe

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"testing"
)

const testXID = 7

func replyWith(results encoder) []byte {
	body := append(encoder{}.words(testXID, rpcReply, 0, authNone, 0, 0), results...)
	return append(encoder{}.words(lastFragment|uint32(len(body))), body...)
}

func goodReply() []byte {
	return replyWith(encoder{}.words(0).opaque(nil).words(4, opPutRootFH, 0, opLookup, 0, opGetFH, 0).opaque([]byte("handle")))
}

func lookupIn(reply []byte) ([]byte, error) {
	results, err := callCompound(struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(reply), io.Discard}, testXID, nil)
	if err != nil {
		return nil, err
	}
	return decodeLookup(results, 1)
}

func TestOnlyAWholeSuccessfulReplyGivesAHandle(t *testing.T) {
	good := goodReply()
	if handle, err := lookupIn(good); string(handle) != "handle" || err != nil {
		t.Fatalf("got %q, %v", handle, err)
	}
	for size := range len(good) {
		if _, err := lookupIn(good[:size]); err == nil {
			t.Fatalf("%d bytes of %d were enough", size, len(good))
		}
	}
	if _, err := lookupIn(replyWith(encoder{}.words(uint32(StatusDenied)))); !errors.Is(err, StatusDenied) {
		t.Fatalf("a denial gave %v", err)
	}
	if _, err := lookupIn([]byte("HTTP/1.1 400 Bad Request\r\n\r\n")); !errors.Is(err, errNotNFS) {
		t.Fatalf("a web server gave %v", err)
	}
}

func TestSilentServerEndsWithTheContext(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = conn.Read(make([]byte, 1))
			cancel()
			_, _ = io.Copy(io.Discard, conn)
			conn.Close()
		}
	}()
	if _, err := Lookup(ctx, netip.MustParseAddrPort(listener.Addr().String()), "/"); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func FuzzReply(f *testing.F) {
	f.Add(goodReply())
	f.Fuzz(func(t *testing.T, reply []byte) {
		if handle, err := lookupIn(reply); err == nil && (len(handle) == 0 || len(handle) > len(reply)) {
			t.Fatalf("%x gave the handle %x", reply, handle)
		}
	})
}
