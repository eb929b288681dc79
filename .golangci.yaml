version: "2"

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [nfs-provisioner.io]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  enable:
    - bodyclose
    - depguard
    - errorlint
    - exhaustive
    - forbidigo
    - gochecknoinits
    - gocognit
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usetesting
  settings:
    errcheck:
      exclude-functions:
        # Where a close can lose data, as in atomicfile, its error is returned.
        - (*os.File).Close
        - (io.Closer).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - (net.PacketConn).Close
        - (*github.com/godbus/dbus/v5.Conn).Close
        - (*github.com/miekg/dns.Conn).Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^os\.(Exit|Getenv|LookupEnv|Environ|Args)$|^klog\.(Fatal|Exit)
          msg: only cmd reads flags or the environment, or exits
    # The arrows of docs/design.md.
    depguard:
      rules:
        kubernetes-stays-in-the-controller:
          list-mode: lax
          files: ["**/pkg/**", "**/internal/**", "!**/internal/controller/**", "!**/test/**"]
          allow: [k8s.io/klog/v2]
          deny:
            - {pkg: k8s.io, desc: the core knows no Kubernetes}
            - {pkg: sigs.k8s.io, desc: the core knows no Kubernetes}
            - {pkg: nfs-provisioner.io/nfs-provisioner/internal/controller, desc: only cmd uses the controller}
            - {pkg: nfs-provisioner.io/nfs-provisioner/pkg, desc: only cmd and the controller use pkg}
        only-cmd-knows-the-server:
          list-mode: lax
          files: ["**/internal/controller/**"]
          deny:
            - {pkg: nfs-provisioner.io/nfs-provisioner/pkg/server, desc: cmd plugs the server into volume}
        only-the-server-starts-processes:
          list-mode: lax
          files: ["$all", "!**/pkg/server/**", "!**/test/**"]
          deny:
            - {pkg: os/exec, desc: only pkg/server starts processes}
        only-cmd-reads-flags:
          list-mode: lax
          files: ["$all", "!**/cmd/**", "!**/test/**"]
          deny:
            - {pkg: flag, desc: take options as structs}
  exclusions:
    generated: disable
    rules:
      # These hold main programs, which is where the rule allows it.
      - {path: ^(cmd|test)/, linters: [forbidigo]}
