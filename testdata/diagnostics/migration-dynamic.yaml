mapRoles: |
  - {rolearn: "arn:aws:iam::111122223333:role/H", userid: AROAH, username: h}
  - {rolearn: H, username: h}
