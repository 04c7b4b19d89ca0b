C     FIXED FORM, AS IT WAS PUNCHED
      PROGRAM LEGACY
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (N=12)
      COMMON /FIELD/ U(N,N), V(N,N), SCALE
      SQUARE(X) = X*X + SCALE
      SCALE = 0.5D0
      DO 10 J = 1, N ! port
      DO 10 I = 1, N
         V(I,J) = 0
   10 U(I,J) = MOD(I*7+J,13)
      CALL RELAX
      K = 0
   15 DO 30 J = 1, N ! port
      DO 30 I = 1, N
         IF (V(I,J) .LT. 9D0) GO TO 30
         V(I,J) = DSQRT(V(I,J)) + SQUARE(U(I,J)) + TWICE(U(I,J))
   30 CONTINUE
      K = K + 1
      IF (K .LT. 2) GO TO 15
      PEAK = 0
      TOTAL = 0
C$OMP PARALLEL
C$OMP DO REDUCTION(+:TOTAL)
C$OMP+   REDUCTION(MAX:PEAK)
      DO 50 J = 1, N ! port
      DO 40 I = 1, N
         PEAK = DMAX1(PEAK, DABS(V(I,J)))
         TOTAL = TOTAL - V(I,J)
   40 CONTINUE
   50 CONTINUE
C$OMP END DO
C$OMP END PARALLEL
      V(2:N-1,2:N-1) = U(1:N-2,2:N-1) + U(3:N,2:N-1) + U(2:N-1,1:N-2) ! port
     &   + U(2:N-1,3:N)
      CALL ODD
      PRINT *, PEAK, TOTAL, V
      END
      SUBROUTINE RELAX
      IMPLICIT DOUBLE PRECISION (A-H,O-Z)
      PARAMETER (N=12)
      COMMON /FIELD/ U(N,N), V(N,N), SCALE
      COMMON /WORK/ ROW(0:N), EASTWEST
      DO 15 J = 1, N ! port
         ROW(0) = 0
         ROW(1:N) = U(:,J)
         U(:,J) = ROW(0:N-1) + ROW(1:N)
   15 CONTINUE
      DO 20 J = 2, N-1 ! port                                           RLX00010
         DO 20 I = 2, N-1                                               RLX00020
            EAST WEST = U(I-1,J)                                        RLX00030
C           A COMMENT BETWEEN CONTINUATION LINES
     1           + U(I+1,J)                                             RLX00040
            V(I,J) = SCALE*(EASTWEST + U(I,J-1) + U(I,J+1))             RLX00050
   20 CONTINUE                                                          RLX00060
      END
      DOUBLE PRECISION FUNCTION TWICE(X)
      DOUBLE PRECISION X
      TWICE = 2*X
      RETURN
      END
      SUBROUTINE ODD
      WRITE (*, 10)
   10 FORMAT (9HIT'S (ODD)
      END
