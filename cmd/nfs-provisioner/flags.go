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
	"nfs-provisioner.io/nfs-provisioner/internal/units"
	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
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

// duration is a flag that takes days too.
type duration struct{ value *time.Duration }

func (d duration) String() string {
	if d.value == nil {
		return ""
	}
	return units.FormatDuration(*d.value)
}

func (d duration) Set(text string) (err error) {
	*d.value, err = units.ParseDuration(text)
	return err
}

// minFree is a flag that takes a percentage or a size.
type minFree struct{ value *volume.MinFree }

func (m minFree) String() string {
	switch {
	case m.value == nil:
		return ""
	case m.value.Percent > 0:
		return fmt.Sprint(m.value.Percent, "%")
	}
	return fmt.Sprint(m.value.Bytes)
}

func (m minFree) Set(text string) error {
	if number, isShare := strings.CutSuffix(strings.TrimSpace(text), "%"); isShare {
		if percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64); err == nil && percent >= 0 && percent < 100 {
			*m.value = volume.MinFree{Percent: percent}
			return nil
		}
	} else if size, err := units.ParseSize(text); err == nil {
		*m.value = volume.MinFree{Bytes: size}
		return nil
	}
	return errors.New("give a share of the disk below 100%, such as 5%, or a size, such as 10Gi")
}

// size is a flag that takes a size. 0 prints as nothing.
type size struct{ value *int64 }

func (s size) String() string {
	if s.value == nil || *s.value == 0 {
		return ""
	}
	return fmt.Sprint(*s.value)
}

func (s size) Set(text string) (err error) {
	if *s.value = 0; text != "" {
		*s.value, err = units.ParseSize(text)
	}
	return err
}
