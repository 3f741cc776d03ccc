{{- /*
Checks a document against a JSON Schema in files/. Helm's own validator will not do: it cannot look
inside the text of the rules, and it would refuse spellings that Holdfast reads. As in Holdfast, keys
and choices may be in any letter case, and a value's text decides its type.

Takes the root context, the schema's name, the document, and the document's name in a message. Gives
one line for each fault.
*/ -}}
{{- define "holdfast.schema.faults" -}}
{{- $file := printf "files/%s.schema.json" (index . 1) -}}
{{- $schema := (first .).Subcharts.holdfast.Files.Get $file | required (print "holdfast: this copy of the chart lacks " $file) | mustFromJson -}}
{{- include "holdfast.schema.check" (list $schema.definitions $schema (index . 2) (index . 3)) | trim -}}
{{- end -}}

{{- /* This and the rest take the definitions, a schema, a value and the value's path. */ -}}
{{- define "holdfast.schema.check" -}}
{{- $schema := index . 1 -}}
{{- if kindIs "bool" $schema -}}
  {{- if not $schema }}{{ printf "%s: does not go with the keys beside it\n" (last .) }}{{ end -}}
{{- else if hasKey $schema "$ref" -}}
  {{- include "holdfast.schema.check" (list (first .) (get (first .) (base (get $schema "$ref"))) (index . 2) (last .)) -}}
{{- else -}}
  {{- with include "holdfast.schema.type" . -}}
    {{- . -}}
  {{- else -}}
    {{- $part := get (dict "map" "mapping" "slice" "list") (kindOf (index . 2)) | default "scalar" -}}
    {{- include (print "holdfast.schema." $part) . -}}
    {{- include "holdfast.schema.combinations" . -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- /* A single value as it is written. toString would give a large number an exponent. */ -}}
{{- define "holdfast.schema.text" -}}
{{ if kindIs "string" (first .) }}{{ trim (first .) }}{{ else }}{{ toJson (first .) }}{{ end }}
{{- end -}}

{{- define "holdfast.schema.type" -}}
{{- $schema := index . 1 -}}
{{- $wanted := $schema.type | default (ternary "string" "" (or (hasKey $schema "enum") (hasKey $schema "const"))) -}}
{{- if $wanted -}}
  {{- $wanted = ternary $wanted (list $wanted) (kindIs "slice" $wanted) -}}
  {{- $found := get (dict "map" "object" "slice" "array" "invalid" "null") (kindOf (index . 2)) | default "string" | list -}}
  {{- if has "string" $found -}}
    {{- $text := include "holdfast.schema.text" (list (index . 2)) | lower -}}
    {{- if has $text (list "true" "false" "yes" "no" "on" "off") }}{{ $found = append $found "boolean" }}{{ end -}}
    {{- if regexMatch `^-?\d+$` $text }}{{ $found = append $found "integer" }}{{ end -}}
    {{- if regexMatch `^-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$` $text }}{{ $found = append $found "number" }}{{ end -}}
  {{- end -}}
  {{- if eq (concat $wanted $found | uniq | len) (add (len $wanted) (len $found)) -}}
    {{- printf "%s: has the wrong type; expected %s\n" (last .) (without $wanted "null" | join " or ") -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "holdfast.schema.scalar" -}}
{{- $schema := index . 1 -}}
{{- $text := include "holdfast.schema.text" (list (index . 2)) -}}
{{- $choices := $schema.enum | default (compact (list $schema.const)) -}}
{{- $isNumber := regexMatch `^-?[\d.]+([eE][-+]?\d+)?$` $text -}}
{{- $fault := "" -}}
{{- if kindIs "invalid" (index . 2) -}}
{{- else if and $choices (not (has (lower $text) (join " " $choices | lower | splitList " "))) -}}
  {{- $fault = print "is not one of " (join ", " $choices) -}}
{{- else if and $schema.pattern (not (regexMatch (print "(?i)" $schema.pattern) $text)) -}}
  {{- $fault = "is not in the right form" -}}
  {{- with $schema.examples }}{{ $fault = print $fault "; write it like " (first .) }}{{ end -}}
{{- else if lt (len $text) (int $schema.minLength) -}}
  {{- $fault = "is too short" -}}
{{- else if and $schema.maxLength (gt (len $text) (int $schema.maxLength)) -}}
  {{- $fault = "is too long" -}}
{{- else if and $isNumber (hasKey $schema "minimum") (lt (float64 $text) (float64 $schema.minimum)) -}}
  {{- $fault = print "is below " (toJson $schema.minimum) -}}
{{- else if and $isNumber (hasKey $schema "exclusiveMinimum") (le (float64 $text) (float64 $schema.exclusiveMinimum)) -}}
  {{- $fault = print "is not above " (toJson $schema.exclusiveMinimum) -}}
{{- else if and $isNumber (hasKey $schema "maximum") (gt (float64 $text) (float64 $schema.maximum)) -}}
  {{- $fault = print "is above " (toJson $schema.maximum) -}}
{{- end -}}
{{- with $fault }}{{ printf "%s: %q %s\n" (last $) $text . }}{{ end -}}
{{- end -}}

{{- define "holdfast.schema.list" -}}
{{- $schema := index . 1 -}}
{{- if lt (len (index . 2)) (int $schema.minItems) }}{{ printf "%s: is empty\n" (last .) }}{{ end -}}
{{- if $schema.items -}}
  {{- range $index, $item := index . 2 -}}
    {{- include "holdfast.schema.check" (list (first $) $schema.items $item (printf "%s[%d]" (last $) $index)) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "holdfast.schema.mapping" -}}
{{- $schema := index . 1 -}}
{{- $path := last . -}}
{{- $known := $schema.properties | default dict -}}
{{- $present := list -}}
{{- range $key, $value := index . 2 -}}
  {{- $present = append $present (lower $key) -}}
  {{- if hasKey $known (lower $key) -}}
    {{- include "holdfast.schema.check" (list (first $) (get $known (lower $key)) $value (print $path "." $key)) -}}
  {{- else if kindIs "map" $schema.additionalProperties -}}
    {{- include "holdfast.schema.check" (list (first $) $schema.additionalProperties $value (print $path "." $key)) -}}
  {{- else if hasKey $schema "additionalProperties" -}}
    {{- printf "%s: unknown key %q; the keys here are %s\n" $path $key (keys $known | sortAlpha | join ", ") -}}
  {{- end -}}
  {{- /* These are the user's own names, in which letter case counts. */ -}}
  {{- with $schema.propertyNames -}}
    {{- if has $key (dig "not" "enum" list .) }}{{ printf "%s: the name %q is reserved\n" $path $key }}{{ end -}}
    {{- include "holdfast.schema.check" (list (first $) (omit . "not") $key $path) -}}
  {{- end -}}
{{- end -}}
{{- if lt (len $present) (int $schema.minProperties) }}{{ printf "%s: is empty\n" $path }}{{ end -}}
{{- range $schema.required -}}
  {{- if not (has . $present) }}{{ printf "%s: needs the key %q\n" $path . }}{{ end -}}
{{- end -}}
{{- range $key, $then := $schema.dependencies -}}
  {{- if has $key $present -}}
    {{- include "holdfast.schema.check" (list (first $) (ternary (dict "required" $then) $then (kindIs "slice" $then)) (index $ 2) $path) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "holdfast.schema.combinations" -}}
{{- $schema := index . 1 -}}
{{- $value := index . 2 -}}
{{- range $schema.allOf -}}
  {{- include "holdfast.schema.check" (list (first $) . $value (last $)) -}}
{{- end -}}
{{- if hasKey $schema "if" -}}
  {{- $holds := include "holdfast.schema.check" (list (first $) (get $schema "if") $value "") | empty -}}
  {{- with get $schema (ternary "then" "else" $holds) -}}
    {{- include "holdfast.schema.check" (list (first $) . $value (last $)) -}}
  {{- end -}}
{{- end -}}
{{- if and $schema.not (include "holdfast.schema.check" (list (first $) $schema.not $value "") | empty) -}}
  {{- printf "%s: does not go with the other settings\n" (last $) -}}
{{- end -}}
{{- /* The forms of a oneOf exclude each other, so it is checked as an anyOf. */ -}}
{{- with $schema.anyOf | default $schema.oneOf -}}
  {{- $faults := list -}}
  {{- range . -}}
    {{- if or (contains "${" (toString $value)) (ne (get . "$ref") "#/definitions/environment") -}}
      {{- $faults = append $faults (include "holdfast.schema.check" (list (first $) . $value (last $))) -}}
    {{- end -}}
  {{- end -}}
  {{- if not (has "" $faults) -}}
    {{- /* The form that the user meant is the first that has the value's type. */ -}}
    {{- $meant := "" -}}
    {{- range $faults -}}
      {{- if not (or $meant (hasPrefix (print (last $) ": has the wrong type") .)) }}{{ $meant = . }}{{ end -}}
    {{- end -}}
    {{- $meant | default (first $faults) -}}
  {{- end -}}
{{- end -}}
{{- end -}}
