package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	ganeshaBusName     = "org.ganesha.nfsd"
	exportManagerPath  = "/org/ganesha/nfsd/ExportMgr"
	exportManagerIface = "org.ganesha.nfsd.exportmgr"

	callTimeout = 30 * time.Second
)

func busAddress(runDir string) string {
	return "unix:path=" + dbus.EscapeBusAddressValue(filepath.Join(runDir, "bus"))
}

// busConfig allows everything: only our user can enter the run directory.
func busConfig(runDir string) string {
	return `<busconfig>
  <listen>` + busAddress(runDir) + `</listen>
  <auth>EXTERNAL</auth>
  <policy context="default">
    <allow own="*"/>
    <allow send_destination="*"/>
    <allow receive_sender="*"/>
  </policy>
</busconfig>
`
}

// exportBus changes a running Ganesha's exports. It is not safe for concurrent use.
type exportBus struct {
	conn   *dbus.Conn
	runDir string
}

func connectBus(ctx context.Context, runDir string) (*exportBus, error) {
	conn, err := dbus.Dial(busAddress(runDir))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err = conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))}); err == nil {
		err = conn.Hello()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &exportBus{conn: conn, runDir: runDir}, nil
}

func (b *exportBus) close() { b.conn.Close() }

func (b *exportBus) manager() dbus.BusObject { return b.conn.Object(ganeshaBusName, exportManagerPath) }

// ping succeeds once Ganesha handles calls.
func (b *exportBus) ping(ctx context.Context) error {
	return b.manager().CallWithContext(ctx, "org.freedesktop.DBus.Introspectable.Introspect", 0).Err
}

// update adds or changes one export. Its file holds that export alone, so the call costs the
// same however many there are.
func (b *exportBus) update(ctx context.Context, export Export) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	file := filepath.Join(b.runDir, fmt.Sprintf("export-%d.conf", export.ID))
	if err := os.WriteFile(file, []byte(volumeBlock(export)), 0o600); err != nil {
		return err
	}
	defer func() { _ = os.Remove(file) }() // else it goes with the run directory

	var reply string
	err := b.manager().CallWithContext(ctx, exportManagerIface+".UpdateExport", 0,
		file, fmt.Sprintf("EXPORT(Export_Id=%d)", export.ID)).Store(&reply)
	if isUnanswered(err) {
		return errDown
	}
	// Some faults come back in the text of a successful reply.
	if err == nil && strings.Contains(reply, "Errors found") {
		err = errors.New(reply)
	}
	if err != nil {
		return fmt.Errorf("NFS-Ganesha did not export %s: %w", export.Dir, err)
	}
	return nil
}

func (b *exportBus) remove(ctx context.Context, id uint16) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := b.manager().CallWithContext(ctx, exportManagerIface+".RemoveExport", 0, id).Err
	if isUnanswered(err) {
		return errDown
	}
	if err != nil && !strings.Contains(err.Error(), "Export id not found") {
		return fmt.Errorf("NFS-Ganesha did not remove export %d: %w", id, err)
	}
	return nil
}

// isUnanswered tells a failure of the call from a refusal by Ganesha.
func isUnanswered(err error) bool {
	var reply dbus.Error
	if !errors.As(err, &reply) {
		return err != nil
	}
	return slices.Contains([]string{"NoReply", "ServiceUnknown", "NameHasNoOwner", "Disconnected"},
		strings.TrimPrefix(reply.Name, "org.freedesktop.DBus.Error."))
}
