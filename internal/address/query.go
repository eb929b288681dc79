package address

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
)

// outcome is what one server made of one name, from the most useful to the least.
type outcome int

const (
	found outcome = iota
	danglingAlias
	noAddress
	noSuchName
	// From here on, the next server is asked.
	serverFailure
	refused
	timedOut
	unreachable
)

func (o outcome) decides() bool { return o < serverFailure }

type answer struct {
	outcome outcome
	ips     []netip.Addr
	// detail is an alias's target, or the name of an error code.
	detail string
}

// String has nothing in it that changes between tries, because it goes into events.
func (a answer) String() string {
	switch a.outcome {
	case found:
		return joinIPs(a.ips)
	case danglingAlias:
		return "an alias of " + a.detail + ", with no address"
	case noAddress:
		return "no address"
	case noSuchName:
		return "no such name"
	case serverFailure, refused:
		return a.detail
	case timedOut:
		return "timed out"
	case unreachable:
	}
	return "unreachable"
}

// asker puts questions to name servers.
type asker struct {
	conf resolvConf
	port uint16
}

// ask gets both families of addresses at once. Either can decide for the pair.
func (a asker) ask(ctx context.Context, server netip.Addr, name string) answer {
	ctx, cancel := context.WithTimeout(ctx, a.conf.timeout)
	defer cancel()
	v6 := answer{outcome: unreachable}
	var wg sync.WaitGroup
	if !a.conf.noAAAA {
		wg.Go(func() { v6 = a.query(ctx, server, name, dns.TypeAAAA) })
	}
	v4 := a.query(ctx, server, name, dns.TypeA)
	wg.Wait()
	if v6.outcome < v4.outcome {
		return v6
	}
	v4.ips = append(v4.ips, v6.ips...)
	return v4
}

func (a asker) query(ctx context.Context, server netip.Addr, name string, kind uint16) answer {
	question := new(dns.Msg).SetQuestion(name, kind)
	target := netip.AddrPortFrom(server, a.port)
	var reply *dns.Msg
	var err error
	if !a.conf.useTCP {
		reply, err = exchange(ctx, "udp", target, question)
	}
	if a.conf.useTCP || reply != nil && reply.Truncated {
		reply, err = exchange(ctx, "tcp", target, question)
	}
	var netErr net.Error
	switch {
	case err == nil:
		return readReply(reply, name)
	case ctx.Err() != nil || errors.As(err, &netErr) && netErr.Timeout():
		return answer{outcome: timedOut}
	}
	return answer{outcome: unreachable}
}

func exchange(ctx context.Context, network string, server netip.AddrPort, question *dns.Msg) (*dns.Msg, error) {
	client := dns.Client{Net: network, Timeout: maxTimeoutSeconds * time.Second}
	conn, err := client.DialContext(ctx, server.String())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	// The library heeds a context's deadline, but not its cancellation.
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	reply, _, err := client.ExchangeWithConnContext(ctx, question, conn)
	return reply, err
}

func readReply(reply *dns.Msg, name string) answer {
	switch reply.Rcode {
	case dns.RcodeSuccess:
	case dns.RcodeNameError:
		return answer{outcome: noSuchName}
	case dns.RcodeServerFailure:
		return answer{outcome: serverFailure, detail: "SERVFAIL"}
	default:
		code, known := dns.RcodeToString[reply.Rcode]
		if !known {
			code = "error " + strconv.Itoa(reply.Rcode)
		}
		return answer{outcome: refused, detail: code}
	}
	if len(reply.Answer)+len(reply.Extra) == 0 && !reply.Authoritative && !reply.RecursionAvailable {
		return answer{outcome: refused, detail: "a referral"}
	}

	// Aliases are followed through the answer, in its order. Like the C library, we do not ask again.
	owner := name
	var ips []netip.Addr
	for _, record := range reply.Answer {
		if !strings.EqualFold(record.Header().Name, owner) {
			continue
		}
		var raw net.IP
		switch record := record.(type) {
		case *dns.CNAME:
			owner = record.Target
		case *dns.A:
			raw = record.A
		case *dns.AAAA:
			raw = record.AAAA
		}
		if ip, ok := netip.AddrFromSlice(raw); ok {
			ips = append(ips, ip.Unmap())
		}
	}
	switch {
	case len(ips) > 0:
		slices.SortFunc(ips, netip.Addr.Compare) // servers rotate them
		return answer{outcome: found, ips: slices.Compact(ips)}
	case owner != name:
		return answer{outcome: danglingAlias, detail: strings.TrimSuffix(owner, ".")}
	}
	return answer{outcome: noAddress}
}
