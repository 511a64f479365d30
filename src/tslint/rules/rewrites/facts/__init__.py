"""What a rewrite must know before it is right. Each question is answered cautiously."""
