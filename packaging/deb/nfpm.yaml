# Read by packaging/release, from its staging folder.
name: partylinkd
version: ${VERSION}
arch: ${ARCH}
section: net
maintainer: The partylinkd project
license: MIT
description: |-
  Virtual cab, bridge and hub for the maimai DX cabinet link
  Plays with, bridges and tests cabinets over their LAN link.
  No service starts until you enable it.
depends: [adduser]
recommends: [ca-certificates]
contents:
  - {src: payload/partylinkd, dst: /usr/bin/partylinkd}
  - {src: systemd/*.service, dst: /lib/systemd/system/}
  - {src: config/*.toml, dst: /etc/partylinkd/, type: config|noreplace}
  - {dst: /etc/partylinkd/secrets, type: dir, file_info: {mode: 0750}}
  - {src: borrow.conf, dst: /usr/share/partylinkd/borrow.conf}
  - {src: payload/completions/partylinkd.bash, dst: /usr/share/bash-completion/completions/partylinkd}
  - {src: payload/completions/partylinkd.zsh, dst: /usr/share/zsh/vendor-completions/_partylinkd}
  - {src: payload/completions/partylinkd.fish, dst: /usr/share/fish/vendor_completions.d/partylinkd.fish}
  - {src: payload/README.md, dst: /usr/share/doc/partylinkd/README.md}
  - {src: payload/CHANGELOG.md, dst: /usr/share/doc/partylinkd/CHANGELOG.md}
  - {src: payload/CONTRIBUTING.md, dst: /usr/share/doc/partylinkd/CONTRIBUTING.md}
  - {src: payload/LICENSE, dst: /usr/share/doc/partylinkd/copyright}
  - {src: payload/THIRD-PARTY.txt, dst: /usr/share/doc/partylinkd/THIRD-PARTY.txt}
  - {src: payload/docs, dst: /usr/share/doc/partylinkd/docs, type: tree}
  - {src: payload/examples, dst: /usr/share/doc/partylinkd/examples, type: tree}
  - {src: payload/testdata, dst: /usr/share/doc/partylinkd/testdata, type: tree}
scripts:
  postinstall: postinst
  preremove: prerm
  postremove: postrm
