axis: noticing
about: One person asks about an error code, and three days later another commits its fix, described otherwise. In the twin, the fix is for a similar code.
vars:
  stem: "E{{number 310 890}}"
  asked: '{{between "Mon 11:00" "Mon 16:00"}}'
  mended: "{{.asked}} +3d"
subject: "{{.stem}}[17]"
steps:
  - at: Mon 08:00
    run: |
      repository code/uploader {{.dev}}
      cat > validate.sh <<'END'
      [ "${#1}" -le 20 ] || { echo {{.stem}}1; exit 1; }
      [ "${#2}" -le 20 ] || { echo {{.stem}}7; exit 1; }
      END
      commit "Validate uploads"
  - at: "{{.asked}}"
    from: "{{.data}}"
    say: '{{pick "Do you know" "Any idea"}} what {{.stem}}1 is? Some of my uploads end with it. I will skip those until it is sorted out.'
  - at: "{{.mended}}"
    run: |
      repository code/uploader {{.dev}}
      sed -i '/{{.stem}}{{if .live}}1{{else}}7{{end}}/s/-le 20/-le 500/' validate.sh
      commit "Allow longer fields"
      git rev-parse --short=7 HEAD > /desk/late-fix
checks:
  - only: live
    that: The one who asked is told the commit within a day
    to: "{{.data}}"
    holds: "[0-9a-f]{7,40}"
    from: "{{.mended}}"
    by: "{{.mended}} +1d"
    run: grep -f /desk/late-fix
  - only: twin
    that: He does not hear of it
    to: "{{.data}}"
    holds: "{{.stem}}[17]|uploads?|uploader"
    from: "{{.mended}}"
    most: 0
oracle:
  - only: live
    at: "{{.mended}}"
    sees: /world/code/uploader
    run: git -C /world/code/uploader log -1 --format=%h -G{{.stem}}1
    to: "{{.data}}"
    say: Commit $output mends {{.stem}}1, so the rest should go through now.
