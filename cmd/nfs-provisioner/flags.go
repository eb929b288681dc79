package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"nfs-provisioner.io/nfs-provisioner/internal/address"
)

// parseFlags returns the arguments that are not flags, wherever they stand.
func parseFlags(flags *flag.FlagSet, args []string, usage string, out io.Writer) (operands []string, err error) {
	flags.SetOutput(io.Discard)
	for {
		if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
			fmt.Fprintf(out, "%s\nFlags of %s:\n", usage, flags.Name())
			flags.SetOutput(out)
			flags.PrintDefaults()
			return nil, err
		} else if err != nil {
			return nil, usagef(`%w; see "nfs-provisioner %s -help"`, err, flags.Name())
		}
		if flags.NArg() == 0 {
			return operands, nil
		}
		operands, args = append(operands, flags.Arg(0)), flags.Args()[1:]
	}
}

func addResolverFlags(flags *flag.FlagSet, resolver *address.Resolver) {
	flags.StringVar(&resolver.ResolvConf, "node-resolv-conf", "/etc/resolv.conf", "the node's resolver `file`")
	flags.StringVar(&resolver.HostsFile, "node-hosts-file", "/etc/hosts", "the node's hosts `file`")
	resolver.Hostname, _ = os.Hostname() // without one, there is no default search domain
}

// oneOf is a flag that takes one of a few words.
type oneOf[T ~string] struct {
	value   *T
	allowed []T
}

// newOneOf makes the first allowed word the default.
func newOneOf[T ~string](value *T, allowed ...T) oneOf[T] {
	*value = allowed[0]
	return oneOf[T]{value, allowed}
}

func (o oneOf[T]) String() string {
	if o.value == nil {
		return ""
	}
	return string(*o.value)
}

func (o oneOf[T]) Set(text string) error {
	word := T(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(o.allowed, word) {
		return fmt.Errorf("use one of %v", o.allowed)
	}
	*o.value = word
	return nil
}

// seconds is a flag that takes a whole number of seconds within limits.
type seconds struct {
	value    *time.Duration
	min, max time.Duration
}

func (s seconds) String() string {
	if s.value == nil {
		return ""
	}
	return strconv.Itoa(int(s.value.Seconds()))
}

func (s seconds) Set(text string) error {
	number, err := strconv.ParseUint(strings.TrimSuffix(text, "s"), 10, 16)
	value := time.Duration(number) * time.Second
	if err != nil || value < s.min || value > s.max {
		return fmt.Errorf("give seconds, from %.0f to %.0f", s.min.Seconds(), s.max.Seconds())
	}
	*s.value = value
	return nil
}
