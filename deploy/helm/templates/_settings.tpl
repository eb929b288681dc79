{{/* A scalar as text. Printing a large number would give 1e+06. */}}
{{- define "nfs.text" -}}
{{- if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end -}}
{{- end -}}

{{/* The server's flags, as a YAML map. extraArgs wins, and other templates read the result. */}}
{{- define "nfs.flags" -}}
{{- $address := .Values.address -}}
{{- /* YAML reads a bare off as false. */ -}}
{{- $flags := dict
  "provisioner" (include "nfs.provisioner" .)
  "address-mode" $address.mode
  "cluster-domain" $address.clusterDomain
  "address-check" ($address.check | default "off")
  "address-timeout" $address.timeout
  "keep-old-addresses" $address.keepOld
  "export-subnet" .Values.exportSubnet
  "max-exports" .Values.maxExports
  "quota" .Values.quota
  "overcommit-ratio" .Values.overcommitRatio
  "trash-retention" .Values.trashRetention
  "min-free" .Values.minFree
  "grace-period" .Values.gracePeriod
  "lease-period" .Values.leasePeriod -}}
{{- with $address.hostname }}{{ $_ := set $flags "server-hostname" . }}{{ end -}}
{{- with .Values.capacity }}{{ $_ := set $flags "capacity" . }}{{ end -}}
{{- if .Values.acceptBlankDisk }}{{ $_ := set $flags "accept-blank-disk" true }}{{ end -}}
{{- range $name, $value := .Values.extraArgs }}{{ $_ := set $flags (trimAll "-" $name) $value }}{{ end -}}
{{- range $name, $value := $flags }}
{{ $name | quote }}: {{ include "nfs.text" $value | quote }}
{{- end -}}
{{- end -}}

{{/* The host that PVs get. It is empty for the Service's IP, which only the API server knows. */}}
{{- define "nfs.host" -}}
{{- $flags := include "nfs.flags" . | fromYaml -}}
{{- $mode := get $flags "address-mode" -}}
{{- if get $flags "server-hostname" -}}
{{ get $flags "server-hostname" }}
{{- else if ne $mode "service-ip" -}}
{{ include "nfs.fullname" . }}.{{ .Release.Namespace }}{{ if eq $mode "service-fqdn" }}.svc.{{ get $flags "cluster-domain" | trimAll "." }}{{ end }}
{{- end -}}
{{- end -}}

{{/* Not empty if that host is a name, which the server resolves with the node's hosts file. */}}
{{- define "nfs.resolvesName" -}}
{{- $checked := ne (get (include "nfs.flags" . | fromYaml) "address-check") "off" -}}
{{- if and $checked (not (regexMatch "^[0-9.]*$|:" (include "nfs.host" .))) }}true{{ end -}}
{{- end -}}

{{/* Every StorageClass of the release, as a YAML list. */}}
{{- define "nfs.classes" -}}
{{- $main := .Values.storageClass -}}
{{- $classes := ternary (list $main) list $main.create -}}
{{- range .Values.extraStorageClasses -}}
  {{- $class := pick $main "allowVolumeExpansion" "reclaimPolicy" "volumeBindingMode" "mountOptions" -}}
  {{- range $key, $value := . }}{{ $_ := set $class $key $value }}{{ end -}}
  {{- $classes = append $classes $class -}}
{{- end -}}
{{- toYaml $classes -}}
{{- end -}}

{{/* The predecessor's ports, in its order. Patches merge ports by number, so the list never changes. */}}
{{- define "nfs.ports" -}}
- {name: nfs, port: 2049}
- {name: nlockmgr, port: 32803}
- {name: mountd, port: 20048}
- {name: rquotad, port: 875}
- {name: rpcbind, port: 111}
- {name: statd, port: 662}
{{- end -}}

{{- define "nfs.securityContext" -}}
{{- $own := deepCopy .Values.securityContext -}}
{{- $needed := list "CHOWN" "DAC_OVERRIDE" "DAC_READ_SEARCH" "FOWNER" "FSETID" "MKNOD" "SETGID" "SETUID" -}}
{{- if eq (get (include "nfs.flags" . | fromYaml) "quota" | lower) "hard" }}{{ $needed = append $needed "SYS_ADMIN" }}{{ end -}}
{{- $added := concat $needed (dig "capabilities" "add" list $own) | uniq -}}
{{- $context := dict "runAsUser" 0 "runAsGroup" 0 "readOnlyRootFilesystem" true -}}
{{- if not (or $own.privileged (has "SYS_ADMIN" $added) (has "CAP_SYS_ADMIN" $added)) -}}
  {{- $_ := set $context "allowPrivilegeEscalation" false -}}
{{- end -}}
{{- range $key, $value := $own }}{{ $_ := set $context $key $value }}{{ end -}}
{{- toYaml (set $context "capabilities" (dict "drop" (list "ALL") "add" $added)) -}}
{{- end -}}
