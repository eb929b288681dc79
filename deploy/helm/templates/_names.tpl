{{/* Names and selector labels are the predecessor chart's, and can never change for a release. */}}

{{- define "nfs.name" -}}
{{- .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "nfs.fullname" -}}
{{- $name := .Values.nameOverride | default .Chart.Name -}}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "nfs.selector" -}}
app: {{ include "nfs.name" . | quote }}
release: {{ .Release.Name | quote }}
{{- end -}}

{{- define "nfs.labels" -}}
{{ include "nfs.selector" . }}
chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimSuffix "-" }}
heritage: {{ .Release.Service }}
{{- end -}}

{{/* The metadata of an object of the release's namespace that has the release's name. */}}
{{- define "nfs.metadata" -}}
name: {{ include "nfs.fullname" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "nfs.labels" . | nindent 2 }}
{{- end -}}

{{/* Annotations that save an object from uninstalling and from pruning. */}}
{{- define "nfs.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end -}}

{{- define "nfs.provisioner" -}}
{{- .Values.storageClass.provisionerName | default (printf "cluster.local/%s" (include "nfs.fullname" .)) -}}
{{- end -}}

{{- define "nfs.serviceAccount" -}}
{{- ternary (include "nfs.fullname" .) .Values.rbac.serviceAccountName .Values.rbac.create -}}
{{- end -}}

{{- define "nfs.claim" -}}
{{- tpl (.Values.persistence.existingClaim | default "") . | default (printf "data-%s-0" (include "nfs.fullname" .)) -}}
{{- end -}}

{{- define "nfs.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end -}}
