# mapRoles:
#   - rolearn: arn:aws:iam::111122223333:role/A
