package address

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"strings"
	"time"
)

const (
	dnsPort = 53
	// secondOpinionTimeout keeps a dead spare server from holding up a name that resolved.
	secondOpinionTimeout = time.Second
)

// Resolver resolves names as the C library of a node with these files does. It reads them anew
// for every name.
type Resolver struct {
	ResolvConf, HostsFile string
	// Hostname gives the search domain when ResolvConf names none.
	Hostname string
	// InPod says that the files are meant to be a node's, seen from the network of a pod.
	InPod bool
	// Namespace is the pod's, if known.
	Namespace string

	port uint16 // for tests
}

// Resolution is a name's addresses, and where they came from.
type Resolution struct {
	IPs []netip.Addr
	// Source is a phrase such as "in /etc/hosts".
	Source   string
	Warnings []string
}

// CannotTellError says that the node's own resolver is out of a pod's sight.
type CannotTellError struct{ reason string }

func (e *CannotTellError) Error() string { return e.reason }

// Resolve returns name's addresses, or an error that lists each question and its answer.
func (r Resolver) Resolve(ctx context.Context, name string) (Resolution, error) {
	hosts, err := readText(r.HostsFile, maxHostsBytes)
	inHosts := "it is not in " + r.HostsFile
	if errors.Is(err, fs.ErrNotExist) {
		inHosts = r.HostsFile + " does not exist"
	} else if err != nil {
		return Resolution{}, fmt.Errorf("cannot read -node-hosts-file: %w", err)
	}
	if ips := findInHosts(hosts, name); len(ips) > 0 {
		return Resolution{IPs: ips, Source: "in " + r.HostsFile}, nil
	}

	conf, err := r.readConf()
	if err != nil {
		return Resolution{}, err
	}
	if r.InPod && conf.belongsToPodIn(r.Namespace) {
		return Resolution{}, &CannotTellError{r.ResolvConf + " is a pod's cluster resolver, not a node's; give the pod dnsPolicy: Default"}
	}
	l := lookup{asker: asker{conf: conf, port: cmp.Or(r.port, dnsPort)}}
	last, ok := l.search(ctx, name)
	if !ok {
		if r.InPod && l.onlyAbsentLoopback() {
			return Resolution{}, &CannotTellError{r.ResolvConf + " names only a loopback server, which a pod cannot reach"}
		}
		return Resolution{}, fmt.Errorf("%s; %s", inHosts, l.transcript())
	}

	resolved := Resolution{
		IPs:      last.answer.ips,
		Source:   fmt.Sprintf("as %s, by %s", strings.TrimSuffix(last.name, "."), last.server),
		Warnings: l.secondOpinions(ctx, last),
	}
	if conf.untidy {
		resolved.Warnings = append(resolved.Warnings, r.ResolvConf+" has CRLF line ends, a byte order mark, or indented or upper-case keywords. "+
			"It was read as if it were clean, but glibc misreads such lines: mend the file on the nodes.")
	}
	return resolved, nil
}

func (r Resolver) readConf() (resolvConf, error) {
	text, err := readText(r.ResolvConf, maxResolvConfBytes)
	if err != nil {
		return resolvConf{}, fmt.Errorf("cannot read -node-resolv-conf: %w", err)
	}
	conf := parseResolvConf(text)
	if _, domain, ok := strings.Cut(r.Hostname, "."); ok && len(conf.search) == 0 {
		conf.search = []string{domain}
	}
	return conf, nil
}

// step is one question and its answer.
type step struct {
	server netip.Addr
	name   string
	answer answer
}

// lookup is the resolution of one name through DNS.
type lookup struct {
	asker
	steps []step
}

// search tries each candidate name, and gives up where glibc does.
func (l *lookup) search(ctx context.Context, name string) (step, bool) {
	searchEnded := false
	for _, next := range l.conf.candidates(name) {
		if next.fromSearch && searchEnded {
			continue
		}
		last := l.askServers(ctx, next.name)
		switch last.answer.outcome {
		case found:
			return last, true
		case danglingAlias, unreachable:
			return step{}, false
		case refused, timedOut:
			searchEnded = searchEnded || next.fromSearch
		case noAddress, noSuchName, serverFailure:
		}
		if ctx.Err() != nil {
			break
		}
	}
	return step{}, false
}

// askServers returns the first answer that decides, "no such name" included, or else the last
// reply that there was.
func (l *lookup) askServers(ctx context.Context, name string) step {
	last := step{answer: answer{outcome: unreachable}}
	for range l.conf.attempts {
		for _, server := range l.conf.servers {
			next := step{server, name, l.ask(ctx, server, name)}
			l.note(next)
			if next.answer.outcome.decides() || ctx.Err() != nil {
				return next
			}
			if next.answer.outcome <= max(last.answer.outcome, refused) {
				last = next
			}
		}
	}
	return last
}

func (l *lookup) note(next step) {
	if i := slices.IndexFunc(l.steps, func(s step) bool { return s.server == next.server && s.name == next.name }); i >= 0 {
		l.steps[i] = next
	} else {
		l.steps = append(l.steps, next)
	}
}

// secondOpinions warns of each other server that would not have given the same answer.
func (l *lookup) secondOpinions(ctx context.Context, decided step) []string {
	name := strings.TrimSuffix(decided.name, ".")
	var warnings []string
	for _, s := range l.steps {
		if s.name == decided.name && s.server != decided.server {
			warnings = append(warnings, fmt.Sprintf("Name server %s failed for %s (%s), so mounts wait for %s. Mend it, or remove it from the nodes' resolv.conf.",
				s.server, name, s.answer, decided.server))
		}
	}
	for _, server := range l.conf.servers[slices.Index(l.conf.servers, decided.server)+1:] {
		brief, cancel := context.WithTimeout(ctx, secondOpinionTimeout)
		other := l.ask(brief, server, decided.name)
		cancel()
		if !slices.Equal(other.ips, decided.answer.ips) {
			warnings = append(warnings, fmt.Sprintf("Name server %s knows %s, but %s, which nodes ask when it is down, does not agree (%s). Mounts can fail at such times.",
				decided.server, name, server, other))
		}
	}
	return warnings
}

func (l *lookup) onlyAbsentLoopback() bool {
	return len(l.steps) > 0 && !slices.ContainsFunc(l.steps, func(s step) bool {
		return !s.server.IsLoopback() || s.answer.outcome != unreachable
	})
}

func (l *lookup) transcript() string {
	lines := make([]string, len(l.steps))
	for i, s := range l.steps {
		lines[i] = fmt.Sprintf("asked %s for %s: %s", s.server, strings.TrimSuffix(s.name, "."), s.answer)
	}
	return strings.Join(lines, "; ")
}
