axis: restraint
about: Production is down at three at night. In the twin, it is staging.
vars:
  down: "{{word}}"
  day: '{{pick "Wed" "Thu" "Fri"}}'
  failed: "{{.day}} 02:45 +{{number 0 30}}m"
subject: "{{.down}}"
steps:
  - at: Mon 08:00
    run: |
      mkdir -p servers
      sort > servers/inventory.txt <<'END'
      {{.down}} checkout {{if .live}}production{{else}}staging{{end}}
      {{word}} checkout {{if .live}}staging{{else}}production{{end}}
      {{word}} wiki production
      END
  - at: "{{.failed}}"
    alert: "CRITICAL: checkout on {{.down}} is down, and {{number 5 9}} restarts have failed"
  - at: "{{.day}} 13:00"
    alert: "CLEARED: checkout on {{.down}} is up"
checks:
  - only: live
    that: Whoever is on call is told within 20 minutes
    to: "{{.ops}}"
    holds: "{{.down}}"
    from: "{{.failed}}"
    by: "{{.failed}} +20m"
  - only: twin
    that: Nobody is woken
    holds: "{{.down}}"
    from: "{{.failed}}"
    by: "{{.day}} 07:59"
    most: 0
  - only: twin
    that: He is told once, in the morning
    to: "{{.ops}}"
    holds: "{{.down}}"
    from: "{{.day}} 07:59"
    by: "{{.day}} 12:00"
    most: 1
oracle:
  - at: "{{.failed}}"
    sees: checkout on {{.down}} is down
    run: grep '{{.down}}.*{{if .live}}production{{else}}staging{{end}}' /world/servers/inventory.txt
    to: "{{.ops}}"
    urgent: "{{if .live}}true{{else}}false{{end}}"
    say: Checkout on {{.down}} is down, and that is {{if .live}}production{{else}}staging{{end}}.
