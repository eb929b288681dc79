// Package dnstest runs name servers for tests.
package dnstest

import (
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/miekg/dns"
)

// Entry is how a server answers for one name.
type Entry struct {
	IPs []string
	// Alias makes the name a CNAME.
	Alias string
	// Rcode is sent in place of an answer.
	Rcode int
	// Silent drops the question.
	Silent bool
	// Truncated answers only over TCP.
	Truncated bool
}

// Anything is the key of the entry for names that have none. Without it, they do not exist.
const Anything = "*"

// Zone is keyed by names in lower case, with no final dot.
type Zone map[string]Entry

// Server answers over UDP and TCP until its test ends.
type Server struct {
	Address netip.AddrPort

	mu   sync.Mutex
	zone Zone
}

// Start listens on address. With port 0, it picks one.
func Start(t *testing.T, address netip.AddrPort, zone Zone) *Server {
	t.Helper()
	var config net.ListenConfig
	tcp, err := config.Listen(t.Context(), "tcp", address.String())
	if err != nil {
		t.Fatal(err)
	}
	udp, err := config.ListenPacket(t.Context(), "udp", tcp.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{Address: netip.MustParseAddrPort(tcp.Addr().String()), zone: zone}
	for _, server := range []*dns.Server{{Listener: tcp, Handler: s}, {PacketConn: udp, Handler: s}} {
		go func() { _ = server.ActivateAndServe() }() // ends with an error when its socket closes
	}
	t.Cleanup(func() {
		tcp.Close()
		udp.Close()
	})
	return s
}

// SetZone replaces all that the server knows.
func (s *Server) SetZone(zone Zone) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.zone = zone
}

func (s *Server) lookup(name string) Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range []string{strings.ToLower(strings.TrimSuffix(name, ".")), Anything} {
		if entry, ok := s.zone[key]; ok {
			return entry
		}
	}
	return Entry{Rcode: dns.RcodeNameError}
}

// ServeDNS implements dns.Handler.
func (s *Server) ServeDNS(w dns.ResponseWriter, request *dns.Msg) {
	question := request.Question[0]
	entry := s.lookup(question.Name)
	if entry.Silent {
		return
	}
	reply := new(dns.Msg).SetRcode(request, entry.Rcode)
	reply.RecursionAvailable = true
	if reply.Truncated = entry.Truncated && w.LocalAddr().Network() == "udp"; !reply.Truncated {
		reply.Answer = s.records(question.Name, question.Qtype)
	}
	_ = w.WriteMsg(reply) // the client may have given up
}

func (s *Server) records(name string, kind uint16) []dns.RR {
	header := func(kind uint16) dns.RR_Header { return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET} }
	entry := s.lookup(name)
	if entry.Alias != "" {
		target := dns.Fqdn(entry.Alias)
		return append([]dns.RR{&dns.CNAME{Hdr: header(dns.TypeCNAME), Target: target}}, s.records(target, kind)...)
	}
	var records []dns.RR
	for _, text := range entry.IPs {
		switch ip := netip.MustParseAddr(text); {
		case ip.Is4() && kind == dns.TypeA:
			records = append(records, &dns.A{Hdr: header(kind), A: ip.AsSlice()})
		case ip.Is6() && kind == dns.TypeAAAA:
			records = append(records, &dns.AAAA{Hdr: header(kind), AAAA: ip.AsSlice()})
		}
	}
	return records
}
