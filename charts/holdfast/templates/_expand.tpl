{{- /*
Fills in the templates in the values, in place. Takes the root context, a mapping, and whether all
of Helm's template language applies. Elsewhere only plain references are filled in, because a message
or an annotation may hold braces of its own.
*/ -}}
{{- define "holdfast.expand" -}}
{{- $root := first . -}}
{{- $mapping := index . 1 -}}
{{- $reference := `\{\{-?\s*(\$?\.(Release|Values|Chart)(\.\w+)+|include "[^"]+" [.$])\s*-?\}\}` -}}
{{- range $key, $value := $mapping -}}
  {{- if kindIs "map" $value -}}
    {{- include "holdfast.expand" (list $root $value (last $)) -}}
  {{- else if kindIs "slice" $value -}}
    {{- $items := list -}}
    {{- range $value -}}
      {{- $holder := dict $key . -}}
      {{- include "holdfast.expand" (list $root $holder (last $)) -}}
      {{- $items = append $items (index $holder $key) -}}
    {{- end -}}
    {{- $_ := set $mapping $key $items -}}
  {{- else if and (kindIs "string" $value) (contains "{{" $value) -}}
    {{- range regexFindAll $reference $value -1 | uniq -}}
      {{- $filled := tpl . $root | required (printf "holdfast: %s, in %s, has no value." . $key) -}}
      {{- if not (last $) }}{{ $value = replace . $filled $value }}{{ end -}}
    {{- end -}}
    {{- if last $ }}{{ $value = tpl $value $root }}{{ end -}}
    {{- $_ := set $mapping $key $value -}}
  {{- end -}}
{{- end -}}
{{- end -}}
