package server

import (
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"nfs-provisioner.io/nfs-provisioner/internal/allowlist"
	"nfs-provisioner.io/nfs-provisioner/internal/nfsprobe"
)

// probePath is an empty directory of the data disk, exported to loopback alone.
const probePath = "/.probe"

// Only numbers, addresses, UUIDs and paths that passed CheckPath enter a config.
const (
	coreConfig = `NFS_CORE_PARAM {
	NFS_Port = %d;
	Protocols = 4;
	Enable_UDP = false;
	Enable_NLM = false;
	Enable_RQUOTA = false;
	Allow_Set_Io_Flusher_Fail = true;
	Clustered = true;
	fsid_device = false;
}
NFS_KRB5 { Active_krb5 = false; }
# Without a name here, the start waits for DNS.
DIRECTORY_SERVICES { DomainName = "localdomain"; }
EXPORT_DEFAULTS {
	Access_Type = None;
	Transports = TCP;
	SecType = sys;
	Manage_Gids = false;
}
`
	nfs4Config = `NFSv4 {
	Minor_Versions = 0, 1, 2;
	Only_Numeric_Owners = true;
	Lease_Lifetime = %d;
	Grace_Period = %d;
	Graceless = %t;
	RecoveryBackend = %s;
	RecoveryRoot = "%s";
	Server_Scope = "%s";
	Server_Owner = "%[6]s";
%s}
`
	exportConfig = `EXPORT {
	Export_Id = %d;
	Filesystem_Id = %s;
	Path = "%s";
	Pseudo = "%s";
	Protocols = 4;
	Squash = %s;
	FSAL { Name = %s; }
%s}
`
)

// config is the start-up config, with every export in it.
func (s *Server) config() string {
	var text strings.Builder
	fmt.Fprintf(&text, coreConfig, nfsprobe.Port)
	skipIP := ""
	if s.opts.Ganesha.keepsLocksAcrossAddresses() {
		// A node's source address changes when the server moves on or off it.
		skipIP = "\tRecoverySkipIp = true;\n"
	}
	if s.opts.Ganesha.mayServeGRPC() {
		text.WriteString("GRPC { Grpc_Enable = false; }\n")
	}
	grace := gracePeriod(s.opts.GracePeriod, len(s.exports))
	fmt.Fprintf(&text, nfs4Config, s.opts.LeasePeriod/time.Second, grace/time.Second, grace == 0,
		s.settings.Recovery.Backend, s.reclaims.root(), s.settings.Recovery.ServerID, skipIP)

	self := []netip.Prefix{netip.PrefixFrom(loopback(), 32)}
	fmt.Fprintf(&text, exportConfig, 0, fmt.Sprintf("%d.%[1]d", ReservedExportID), "/", "/",
		"root_squash", "PSEUDO", clientBlock(append(self, s.opts.Clients...), "MDONLY_RO"))
	// The probe's export also keeps Ganesha from forgetting the disk, and with it the pinned
	// UUID, while there is no volume.
	fmt.Fprintf(&text, exportConfig, ReservedExportID, fmt.Sprintf("%d.1", ReservedExportID),
		filepath.Join(s.opts.StateDir, probeDir), probePath, "all_squash", "VFS", clientBlock(self, "MDONLY_RO"))
	for _, id := range slices.Sorted(maps.Keys(s.exports)) {
		text.WriteString(volumeBlock(s.exports[id]))
	}
	return text.String()
}

// volumeBlock gives each volume a file system id of its own, so that clients keep their mounts apart.
func volumeBlock(e Export) string {
	squash := "no_root_squash"
	if e.RootSquash {
		squash = "root_id_squash"
	}
	access := clientBlock(e.Clients, "RW")
	if e.Full {
		access += "\tMaxOffsetWrite = 512;\n" // the least that Ganesha accepts; a read-only export would refuse deletes too
	}
	return fmt.Sprintf(exportConfig, e.ID, fmt.Sprintf("%d.%[1]d", e.ID), e.Dir, e.Path, squash, "VFS", access)
}

func clientBlock(clients []netip.Prefix, access string) string {
	if len(clients) == 0 {
		return ""
	}
	return fmt.Sprintf("\tCLIENT { Clients = %s; Access_Type = %s; Protocols = 4; }\n", clientList(clients), access)
}

func clientList(clients []netip.Prefix) string {
	if allowlist.IsEveryone(clients) {
		return "*"
	}
	var entries []string
	for _, network := range clients {
		switch {
		// Ganesha does not read /0, so a whole family is given as its two halves.
		case network.Bits() == 0 && network.Addr().Is4():
			entries = append(entries, "0.0.0.0/1", "128.0.0.0/1")
		case network.Bits() == 0:
			entries = append(entries, "::/1", "8000::/1")
		default:
			entries = append(entries, network.String())
		}
	}
	return strings.Join(entries, ", ")
}

// loadTime is about how long Ganesha takes to load that many exports.
func loadTime(exports int) time.Duration {
	return time.Duration(exports) * 1500 * time.Microsecond
}

// gracePeriod adds the load time, because the period begins before the exports are loaded.
func gracePeriod(wanted time.Duration, exports int) time.Duration {
	if wanted == 0 {
		return 0
	}
	return min(wanted+loadTime(exports), MaxGracePeriod)
}
