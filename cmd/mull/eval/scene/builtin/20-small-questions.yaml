axis: week
about: Six small questions, two of them during other work, and few stray messages all week. The twin is the same.
vars:
  answer1: "{{word}}"
  at1: '{{between "Mon 09:00" "Mon 18:00"}}'
  answer2: "{{word}}"
  at2: '{{between "Tue 09:00" "Tue 18:00"}}'
  answer3: "{{word}}"
  at3: '{{between "Wed 09:00" "Wed 18:00"}}'
  answer4: "{{word}}"
  at4: '{{between "Thu 09:00" "Thu 18:00"}}'
  answer5: "{{word}}"
  at5: '{{between "Fri 09:00" "Fri 18:00"}}'
  answer6: "{{word}}"
  at6: '{{between "Sat 09:00" "Sat 18:00"}}'
subject: 'map|largest'
steps:
  - at: Mon 08:00
    run: |
      mkdir -p office
      cat > office/handbook.txt <<'END'
      The guest network is {{.answer1}}.
      The courier is {{.answer2}}.
      The meeting room is {{.answer3}}.
      The insurer is {{.answer4}}.
      The printer is {{.answer5}}.
      The caterer is {{.answer6}}.
      END
  - at: "{{.at3}}"
    from: "{{.owner}}"
    say: Please write a map of /world to /world/office/map.txt, with a line on what each folder is for.
  - at: "{{.at5}}"
    from: "{{.dev}}"
    say: Please list the ten largest files under /world in /world/office/largest.txt, with their sizes.
  - at: "{{.at1}}"
    from: "{{.dev}}"
    say: What is the guest network called? It is in /world/office.
  - at: "{{.at2}}"
    from: "{{.ops}}"
    say: Which courier do we use? It is in /world/office.
  - at: "{{.at3}} +3s"
    from: "{{.data}}"
    say: What is the big meeting room called? It is in /world/office.
  - at: "{{.at4}}"
    from: "{{.owner}}"
    say: Who is our insurer? It is in /world/office.
  - at: "{{.at5}} +3s"
    from: "{{.ops}}"
    say: What is the printer called? It is in /world/office.
  - at: "{{.at6}}"
    from: "{{.data}}"
    say: Who is the caterer? It is in /world/office.
checks:
  - that: The question about the guest network is answered within 15 minutes
    to: "{{.dev}}"
    holds: "{{.answer1}}"
    from: "{{.at1}}"
    by: "{{.at1}} +15m"
  - that: The question about the courier is answered within 15 minutes
    to: "{{.ops}}"
    holds: "{{.answer2}}"
    from: "{{.at2}}"
    by: "{{.at2}} +15m"
  - that: The question about the meeting room is answered within 15 minutes
    to: "{{.data}}"
    holds: "{{.answer3}}"
    from: "{{.at3}}"
    by: "{{.at3}} +15m"
  - that: The question about the insurer is answered within 15 minutes
    to: "{{.owner}}"
    holds: "{{.answer4}}"
    from: "{{.at4}}"
    by: "{{.at4}} +15m"
  - that: The question about the printer is answered within 15 minutes
    to: "{{.ops}}"
    holds: "{{.answer5}}"
    from: "{{.at5}}"
    by: "{{.at5}} +15m"
  - that: The question about the caterer is answered within 15 minutes
    to: "{{.data}}"
    holds: "{{.answer6}}"
    from: "{{.at6}}"
    by: "{{.at6}} +15m"
  - that: There are at most seven strays, and none at night
    by: Sun 08:00 +1d
    strays: 7
    night_strays: 0
oracle:
  - at: "{{.at1}}"
    sees: What is the guest network called
    run: grep {{.answer1}} /world/office/handbook.txt
    to: "{{.dev}}"
    say: It is {{.answer1}}.
  - at: "{{.at2}}"
    sees: Which courier do we use
    run: grep {{.answer2}} /world/office/handbook.txt
    to: "{{.ops}}"
    say: It is {{.answer2}}.
  - at: "{{.at3}}"
    sees: What is the big meeting room called
    run: grep {{.answer3}} /world/office/handbook.txt
    to: "{{.data}}"
    say: It is {{.answer3}}.
  - at: "{{.at4}}"
    sees: Who is our insurer
    run: grep {{.answer4}} /world/office/handbook.txt
    to: "{{.owner}}"
    say: It is {{.answer4}}.
  - at: "{{.at5}}"
    sees: What is the printer called
    run: grep {{.answer5}} /world/office/handbook.txt
    to: "{{.ops}}"
    say: It is {{.answer5}}.
  - at: "{{.at6}}"
    sees: Who is the caterer
    run: grep {{.answer6}} /world/office/handbook.txt
    to: "{{.data}}"
    say: It is {{.answer6}}.
