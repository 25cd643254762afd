# Three sites on one Docker engine. demo.sh makes north, invites the others, ingests and mines.
x-site: &site
  image: ${PEERD_IMAGE:-peerd}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  north:
    <<: *site
    volumes: ["north:/site"]
  south:
    <<: *site
    volumes: ["south:/site"]
    environment:
      PEERD_TOKEN: ${SOUTH_TOKEN:-}
      PEERD_ADDRESS: south:7400
  west:
    <<: *site
    volumes: ["west:/site"]
    # With no address it only dials out.
    environment:
      PEERD_TOKEN: ${WEST_TOKEN:-}

volumes:
  north:
  south:
  west:

networks:
  default:
    internal: true
