Timeout: 7
Environment:
  Variables:
    GREETING: Grüß dich 👋
