{{- range include "nfs.classes" . | fromYamlArray }}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: {{ .name | quote }}
  labels:
    {{- include "nfs.labels" $ | nindent 4 }}
  {{- if .defaultClass }}
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
  {{- end }}
provisioner: {{ include "nfs.provisioner" $ | quote }}
reclaimPolicy: {{ .reclaimPolicy }}
volumeBindingMode: {{ .volumeBindingMode }}
allowVolumeExpansion: {{ .allowVolumeExpansion }}
{{- with .mountOptions }}
mountOptions:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .parameters }}
parameters:
  {{- range $key, $value := . }}
  {{- if and (eq (lower $key) "mode") (kindIs "float64" $value) }}
  {{- fail "The class parameter mode must be quoted, as in mode: \"0750\". YAML reads a bare 0750 as the number 488." }}
  {{- end }}
  {{ $key | quote }}: {{ include "nfs.text" $value | quote }}
  {{- end }}
{{- end }}
{{- end }}
