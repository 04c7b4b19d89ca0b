"""What a loop shows. All of it is answered from memory."""
