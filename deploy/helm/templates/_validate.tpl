{{/* Refuses values with which the release would install, and then not work or harm data. */}}
{{- define "nfs.validate" -}}
{{- if gt (int .Values.replicaCount) 1 -}}
  {{- fail "replicaCount cannot be above 1: a disk has one server, and a second replica would only wait for its lock. See \"Several servers\" in docs/operations.md." -}}
{{- end -}}
{{- if gt (len (include "nfs.fullname" .)) 52 -}}
  {{- fail "Kubernetes creates no pod for a StatefulSet whose name has more than 52 characters. Shorten the release's name, or set fullnameOverride." -}}
{{- end -}}
{{- if not (kindIs "invalid" .Values.podSecurityContext.fsGroup) -}}
  {{- fail "podSecurityContext.fsGroup would make the kubelet change the group of every file in every volume. Remove it; the class parameter gid sets a volume's group." -}}
{{- end -}}
{{- if eq (.Values.service.clusterIP | default "") "None" -}}
  {{- fail "service.clusterIP cannot be None: mounts need an IP that outlives the pod." -}}
{{- end -}}
{{- if and (ne (int .Values.service.nfsPort) 2049) (not (get (include "nfs.flags" . | fromYaml) "server-hostname")) -}}
  {{- fail "service.nfsPort must be 2049, the port that nodes mount from, unless address.hostname names something that forwards it." -}}
{{- end -}}
{{- with .Values.persistence -}}
  {{- if and .existingClaim (not .enabled) -}}
    {{- fail "persistence.existingClaim is set, but persistence.enabled is false, which would keep all data in an emptyDir. Set persistence.enabled=true." -}}
  {{- end -}}
  {{- if and .enabled (not .existingClaim) -}}
    {{- $diskClass := .storageClass | default "" -}}
    {{- range include "nfs.classes" $ | fromYamlArray -}}
      {{- if or (eq $diskClass .name) (and .defaultClass (not $diskClass)) -}}
        {{- fail (printf "The server's disk would come from its own class %s, so it would wait for itself. Set persistence.storageClass to another class." .name) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}
