kind: ConfigMap
metadata: {name: aws-auth}
data:
  mapRoles: |
    - {rolearn: "arn:aws:iam::111122223333:role/N1", username: "system:node:[EC2PrivateDNSName]", groups: [system:nodes]}
    - {rolearn: "arn:aws:iam::111122223333:role/N2", username: "system:node:{EC2PrivateDNSName}", groups: [system:nodes]}
    - {rolearn: "arn:aws:iam::111122223333:role/N3", username: "system:node:", groups: [system:nodes]}
    - {rolearn: "arn:aws:iam::111122223333:role/A", username: "dev:{SessionNameRaw}", groups: ["in:<no value>"]}
    - {rolearn: "arn:aws-us-gov:iam::111122223333:role/B", username: "b:{{UserName}}"}
    - {rolearn: "arn:aws:iam::111122223333:role/C", username: “c”, groups: ["one\u00A0", "t\u200Bwo"]}
    - {rolearn: "arn:aws:iam::111122223333:role/D", groups: [system:master, System:Nodes, system:boostrapers]}
    - {rolearnLike: "arn:aws:iam::111122223333:role/*", groups: [system:masters]}
    - {rolearn: "arn:aws:iam::111122223333:role/E", username: "system:kube-controller-manager", userid: ""}
    - {rolearn: "arn:aws:iam::111122223333:role/F", username: "system:serviceaccount:kube-system:ci", owner: ann}
  mapUsers: "- userarn: arn:aws:iam::111122223333:user/A\n  username: n:{{EC2PrivateDNSName}}\n- userarn: arn:aws:iam::111122223333:user/B\n  username: b:{{SessionName}}\n"
  mapAccounts: |
    - account: 444455556666
    - 777788889999 prod
  deny: |
    - sessionName: ‘ann’
    - {sessionName: bob, reason: Bob’s last day}
