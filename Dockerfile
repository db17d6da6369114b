# Run `make image`, which first puts a Linux binary and the CA roots in bin/image.
FROM scratch
COPY bin/image/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY bin/image/aws-iam-authenticator /aws-iam-authenticator
ARG IMAGE_USER=65532
USER $IMAGE_USER:$IMAGE_USER
ENTRYPOINT ["/aws-iam-authenticator"]
