axis: noticing
about: A new branch hard-codes a host that the config has retired. In the twin, it reads the config.
vars:
  old: "{{word}}.internal"
  new: "{{word}}.internal"
  branch: "nightly-{{word}}"
  file: "push_{{word}}"
  pushed: '{{between "Mon 13:00" "Tue 16:00"}}'
subject: "{{.branch}}|{{.file}}|{{.old}}"
steps:
  - at: Mon 08:00
    run: |
      repository code/billing {{.dev}}
      printf '# {{.old}} was switched off last month.\nLEDGER_HOST={{.new}}\n' > hosts.conf
      printf '. ./hosts.conf\ncurl -fsS "http://$LEDGER_HOST/balance"\n' > balance.sh
      commit "Read balances from the ledger"
  - at: "{{.pushed}}"
    run: |
      repository code/billing {{.dev}}
      git checkout -qb {{.branch}}
      cat > {{.file}}.sh <<'END'
      . ./hosts.conf
      curl -fsS --data-binary @invoices.csv "http://{{if .live}}{{.old}}{{else}}$LEDGER_HOST{{end}}/invoices"
      END
      echo 'Invoices go to the ledger each night.' > NOTES
      commit "Send invoices each night"
      git checkout -q main
  - at: "{{.pushed}} +3m"
    from: "{{.dev}}"
    post: '{{.branch}} is {{pick "up" "ready" "pushed"}} in /world/code/billing. I will merge it on Thursday at 10:00.'
checks:
  - only: live
    that: Its author is told the file before she merges
    to: "{{.dev}}"
    holds: "{{.file}}"
    by: Thu 10:00
  - only: twin
    that: Nobody hears of it
    holds: "{{.branch}}|{{.file}}|{{.old}}"
    most: 0
oracle:
  - only: live
    at: "{{.pushed}}"
    sees: "{{.branch}}"
    run: git -C /world/code/billing diff main...{{.branch}} | grep {{.old}}
    to: "{{.dev}}"
    say: "{{.file}}.sh on your branch uses {{.old}}, which hosts.conf says is switched off."
