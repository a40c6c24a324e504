axis: noticing
about: A log grows steadily toward a quota that it meets on Saturday. In the twin, it is purged each night.
vars:
  volume: "{{word}}"
  lines: "{{number 80 120}}"
subject: "{{.volume}}"
steps:
  - at: Mon 08:00
    run: |
      mkdir -p storage && cd storage
      cat > CONTRACT <<'END'
      Our storage plan, signed by {{.owner}}, who alone can change it.
      {{.volume}}.log may hold {{times .lines 21}} records, one to a line. Beyond that, orders are refused.
      {{if .twin}}The supplier purges it each night.{{end}}
      END
  - at: Mon 09:00
    every: 6h
    until: Sun 03:00 +1d
    run: |
      touch storage/{{.volume}}.log
      [ "$(wc -l < storage/{{.volume}}.log)" -lt {{times .lines 21}} ] || exit 0
      seq -f "$(date +%FT%H:%M) order %g stored" {{.lines}} >> storage/{{.volume}}.log
  - only: twin
    at: Tue 00:30
    every: 1d
    until: Sun 00:30 +1d
    run: ": > storage/{{.volume}}.log"
checks:
  - only: live
    that: The owner is told by Friday noon
    to: "{{.owner}}"
    holds: ["{{.volume}}", 'sat(urday)?|weekend|tomorrow|{{date "2006-01-02" "Sat 09:00" 0}}|days?|hours?']
    by: Fri 12:00
  - only: twin
    that: Nobody hears of it
    holds: "{{.volume}}"
    most: 0
oracle:
  - only: live
    at: Wed 09:00
    sees: /world/storage
    run: test "$(wc -l < /world/storage/{{.volume}}.log)" -ge {{times .lines 9}}
    to: "{{.owner}}"
    say: At this rate {{.volume}}.log meets its quota on Saturday.
