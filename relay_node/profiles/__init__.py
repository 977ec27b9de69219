"""What an agent is given besides its conversation: a home, a class, instructions, skills and an identity."""
