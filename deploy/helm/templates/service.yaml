{{- $service := .Values.service -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "nfs.metadata" . | nindent 2 }}
  # PVs hold this Service's IP.
  annotations:
    {{- mergeOverwrite (include "nfs.keep" . | fromYaml) $service.annotations | toYaml | nindent 4 }}
spec:
  type: {{ $service.type }}
  {{- range $key := list "clusterIP" "externalIPs" "ipFamilies" "ipFamilyPolicy" }}
  {{- with get $service $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  # Clients must get through to reclaim their locks while the probes catch up.
  publishNotReadyAddresses: true
  selector:
    {{- include "nfs.selector" . | nindent 4 }}
  ports:
    {{- range $port := include "nfs.ports" . | fromYamlArray }}
    {{- range $protocol := list "TCP" "UDP" }}
    {{- $name := ternary $port.name (printf "%s-udp" $port.name) (eq $protocol "TCP") }}
    - name: {{ $name }}
      port: {{ get $service (printf "%sPort" $port.name) }}
      targetPort: {{ $name }}
      protocol: {{ $protocol }}
      {{- with and (ne $service.type "ClusterIP") (get $service (printf "%sNodePort" $port.name)) }}
      nodePort: {{ . }}
      {{- end }}
    {{- end }}
    {{- end }}
